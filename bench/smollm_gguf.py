"""Convert a SmolLM2 download to the GGUF file that llama-server loads, without PyTorch.

    pip install gguf huggingface_hub
    hf download HuggingFaceTB/SmolLM2-360M-Instruct --include '*.json' --include model.safetensors \
        --local-dir smollm
    python -m bench.smollm_gguf smollm smollm.gguf
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np


def read_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    content = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, tensor in header.items():
        if tensor["dtype"] != "BF16":
            raise SystemExit(f"{name} is {tensor['dtype']}, and this script reads only BF16.")
        first, last = (start + offset for offset in tensor["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        widened = content[first:last].view("<u2").astype("<u4") << 16
        yield name, widened.view("<f4").reshape(tensor["shape"])


def interleave_rotary_halves(weights: np.ndarray, heads: int) -> np.ndarray:
    """llama.cpp rotates neighbouring pairs, where transformers pairs a head's two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def add_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_tensors(folder / "model.safetensors"):
        if count := heads.get(name.split(".")[-2]):
            weights = interleave_rotary_halves(weights, count)
        kind = gguf.GGMLQuantizationType["F32" if weights.ndim == 1 else "Q8_0"]
        new_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    config = json.loads((options.folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(options.output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, options.folder)
    add_tensors(writer, options.folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
