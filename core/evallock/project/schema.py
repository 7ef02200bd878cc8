"""The shape of cases and settings. The JSON Schemas and editor completions come from here."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, structs

from evallock.verdicts import Verdict

Sanitizer = Literal["address", "undefined", "leak", "thread", "memory", "valgrind"]
Seconds = Annotated[float, Meta(gt=0, le=86_400, description="Time for one test program.")]
MemoryMb = Annotated[int, Meta(gt=0, description="Resident memory for one test program.")]
OutputMb = Annotated[int, Meta(gt=0, description="What one test program may print or write.")]
Processes = Annotated[int, Meta(gt=0, description="Processes and threads alive at one time.")]
Text = Annotated[str, Meta(min_length=1)]
SMALLEST_MARGIN, LARGEST_MARGIN = 1, 99
Margin = Annotated[float, Meta(ge=SMALLEST_MARGIN, le=LARGEST_MARGIN)]

ID_PATTERN = r"^[A-Za-z0-9_-][A-Za-z0-9._-]*$(?!\n)"
AGENT_KEYS = ("agent", "api", "readable", "env", "max_steps", "max_total_tokens", "max_seconds")
_DRIVERS = {"gcc": "g++", "clang": "clang++", "cc": "c++"}


class Limits(Struct, frozen=True):
    seconds: Seconds = 10.0
    memory_mb: MemoryMb = 1024
    output_mb: OutputMb = 16
    processes: Processes = 256


class CaseLimits(Struct, frozen=True, omit_defaults=True):
    seconds: Seconds | None = None
    memory_mb: MemoryMb | None = None
    output_mb: OutputMb | None = None
    processes: Processes | None = None


class Canary(Struct, frozen=True):
    patch: Annotated[str, Meta(description="A patch whose verdict is known.")]
    expect: Annotated[Verdict, Meta(description="Its verdict. PASS marks the reference fix.")]


class CMake(Struct, frozen=True, omit_defaults=True):
    hidden: Annotated[str, Meta(description="The executable target of the oracle.")] = ""
    visible: Annotated[Text | None, Meta(description="The target of the visible test.")] = None
    folder: Annotated[str, Meta(description="The folder of the top CMakeLists.txt.")] = "."
    options: Annotated[tuple[str, ...], Meta(description="Arguments for configuring.")] = ()


class Meson(Struct, frozen=True, omit_defaults=True):
    folder: Annotated[str, Meta(description="The folder of the top meson.build.")] = "."
    options: Annotated[tuple[str, ...], Meta(description="Arguments for `meson setup`.")] = ()


class Repository(Struct, frozen=True, omit_defaults=True):
    url: Annotated[Text, Meta(description="A git URL, or a path from the project's root.")]
    commit: Annotated[str, Meta(description="The full hash of the commit before the fix.")]
    without: Annotated[
        tuple[Text, ...] | None,
        Meta(description="The submodules and LFS files to do without. All others are required."),
    ] = None


class Dependency(Struct, frozen=True, omit_defaults=True):
    """Something that the build would download. It has either `commit` or `sha256`."""

    url: Annotated[Text, Meta(description="The address, as the build spells it.")]
    ref: Annotated[str, Meta(description="The GIT_TAG that CMake asks for.")] = ""
    commit: Annotated[str, Meta(description="The full hash of the commit that it gets.")] = ""
    sha256: Annotated[str, Meta(description="The hash of the file that it gets.")] = ""
    mirror: Annotated[str, Meta(description="Where it is fetched, if not at `url`.")] = ""
    filename: Annotated[str, Meta(description="The name of an archive.")] = ""
    into: Annotated[str, Meta(description="Where the build puts it, if among the sources.")] = ""
    wrap: Annotated[str, Meta(description="The wrap of Meson's that asks for it.")] = ""
    without: Annotated[
        tuple[Text, ...], Meta(description="Its submodules and LFS files to do without.")
    ] = ()


class AllowedOverlap(Struct, frozen=True):
    path: Annotated[str, Meta(description="A file that may share code with this oracle.")]
    reason: Annotated[str, Meta(pattern=r"\S", description="Why the overlap is deliberate.")]


class Case(Struct, frozen=True, omit_defaults=True, dict=True):
    """One task for a model, with the tests that judge the answer."""

    id: Annotated[
        str, Meta(pattern=ID_PATTERN, max_length=200, description="Names the case in runs.")
    ]
    prompt: Annotated[str, Meta(description="The file that describes the task.")]
    sources: Annotated[
        tuple[str, ...], Meta(description="The files that a patch may change: paths or globs.")
    ]
    hidden: Annotated[
        str | tuple[str, ...], Meta(description="The oracle: test files that no model sees.")
    ] = ()
    visible: Annotated[
        str | tuple[str, ...] | None, Meta(description="Test files that the model sees.")
    ] = None
    cxxflags: Annotated[
        tuple[str, ...], Meta(description="Compiler flags, after the toolchain's.")
    ] = ()
    canaries: Annotated[tuple[Canary, ...], Meta(description="Patches with known verdicts.")] = ()
    new_sources: Annotated[tuple[str, ...], Meta(description="Files that a patch may create.")] = ()
    support: Annotated[
        tuple[str, ...], Meta(description="Files built into both tests, closed to patches.")
    ] = ()
    include_dirs: Annotated[tuple[str, ...], Meta(description="Further include folders.")] = ()
    libraries: Annotated[
        tuple[str, ...], Meta(description="Libraries to link: `z` stands for -lz.")
    ] = ()
    data: Annotated[tuple[str, ...], Meta(description="Files that both tests read.")] = ()
    hidden_data: Annotated[
        tuple[str, ...], Meta(description="Files that only the oracle reads.")
    ] = ()
    sanitizers: Annotated[
        tuple[Sanitizer, ...], Meta(description="Sanitizers on top of the toolchain's.")
    ] = ()
    limits: Annotated[CaseLimits, Meta(description="Overrides the project's limits.")] = (
        CaseLimits()
    )
    cmake: Annotated[CMake | None, Meta(description="Build as CMakeLists.txt says.")] = None
    hint: Annotated[str, Meta(description="What `solve` tells a model that the oracle fails.")] = ""
    allow_overlap: Annotated[
        tuple[AllowedOverlap, ...], Meta(description="Files excused from the leak check.")
    ] = ()
    show: Annotated[
        tuple[str, ...] | None, Meta(description="The sources that a prompt quotes.")
    ] = None
    outside: Annotated[
        Literal["drop", "tamper"] | None,
        Meta(description="What becomes of an edit outside `sources`."),
    ] = None
    repository: Annotated[
        Repository | None, Meta(description="The repository and commit that a patch is for.")
    ] = None
    hidden_patch: Annotated[
        str | None, Meta(description="A repository's oracle: a diff that adds or changes tests.")
    ] = None
    visible_patch: Annotated[
        str | None, Meta(description="A diff that adds a failing test for the model to see.")
    ] = None
    fail_to_pass: Annotated[
        tuple[Text, ...], Meta(description="The tests that a fix makes pass.")
    ] = ()
    pass_to_pass: Annotated[
        tuple[Text, ...], Meta(description="The tests that must go on passing.")
    ] = ()
    skip: Annotated[
        tuple[Text, ...], Meta(description="Single tests to leave out, each as PROGRAM::NAME.")
    ] = ()
    hidden_cxxflags: Annotated[
        tuple[str, ...], Meta(description="Compiler flags for the oracle alone, after `cxxflags`.")
    ] = ()
    meson: Annotated[Meson | None, Meta(description="Build the repository with Meson.")] = None
    build_commands: Annotated[
        tuple[Text, ...], Meta(description="Shell commands that build the repository, in order.")
    ] = ()
    test_commands: Annotated[
        dict[Text, Text], Meta(description="Further tests: each name, with its shell command.")
    ] = {}
    tolerated: Annotated[
        tuple[Text, ...], Meta(description="Sanitizer reports that the fix does not cure.")
    ] = ()
    dependencies: Annotated[
        tuple[Dependency, ...], Meta(description="What a repository's build downloads, pinned.")
    ] = ()
    needs: Annotated[
        tuple[Annotated[str, Meta(pattern=r"\S")], ...],
        Meta(
            description="New names and exact texts that the oracle requires. The task gives each."
        ),
    ] = ()
    raw_task: Annotated[
        str | None,
        Meta(description="Marks a task that is a commit's message. Remove to accept it."),
    ] = None

    @cached_property
    def visible_files(self) -> tuple[str, ...]:
        return (self.visible,) if isinstance(self.visible, str) else self.visible or ()

    @cached_property
    def hidden_files(self) -> tuple[str, ...]:
        """The oracle. That of a repository case is a diff."""
        if self.hidden_patch is not None:
            return (self.hidden_patch,)
        return (self.hidden,) if isinstance(self.hidden, str) else self.hidden

    @cached_property
    def shared_tests(self) -> tuple[str, ...]:
        """Files of both tests, in which `hidden_cxxflags` switches the secret part on."""
        both = (path for path in self.visible_files if path in self.hidden_files)
        return tuple(both) if self.hidden_cxxflags else ()

    @property
    def local_sources(self) -> tuple[str, ...]:
        """The sources that are files of the project. A repository's are not."""
        return () if self.repository else self.sources

    @property
    def editable(self) -> tuple[str, ...]:
        """The files of the project that a patch may change or create."""
        return self.local_sources + self.new_sources

    @property
    def reference(self) -> Canary | None:
        return next((canary for canary in self.canaries if canary.expect is Verdict.PASS), None)


Price = Annotated[float, Meta(ge=0, le=1e9)]


class Prices(Struct, frozen=True, omit_defaults=True):
    """US dollars for a million tokens."""

    input: Annotated[Price, Meta(description="For tokens sent.")]
    output: Annotated[Price, Meta(description="For tokens received.")]
    cached_input: Annotated[
        Price | None, Meta(description="For tokens read from a cache. The default is `input`.")
    ] = None
    cache_write: Annotated[
        Price | None, Meta(description="For tokens written to a cache. The default is `input`.")
    ] = None
    cache_write_1h: Annotated[
        Price | None, Meta(description="For tokens cached for an hour. The default is 2 * `input`.")
    ] = None


class Model(Struct, frozen=True, omit_defaults=True):
    provider: Annotated[
        Literal["openai", "anthropic", "command", "agent"],
        Meta(description="`openai` stands for any OpenAI-compatible server."),
    ]
    name: Annotated[str, Meta(description="The model to ask for.")] = ""
    base_url: Annotated[str | None, Meta(description="The server's address.")] = None
    command: Annotated[
        str | tuple[str, ...] | None,
        Meta(description="A program that prints the reply, or an agent that edits files."),
    ] = None
    api_key_env: Annotated[
        str | None, Meta(description="The environment variable that holds the key.")
    ] = None
    prices: Annotated[Prices | None, Meta(description="What it costs. This is not locked.")] = None
    api: Annotated[
        Literal["openai", "anthropic"] | None,
        Meta(description="The API that an agent may use. Without it, the agent has no network."),
    ] = None
    readable: Annotated[
        tuple[Text, ...], Meta(description="What an agent may read besides its installation.")
    ] = ()
    env: Annotated[dict[str, str], Meta(description="Environment variables for an agent.")] = {}
    max_steps: Annotated[int, Meta(gt=0, description="An agent's requests in one sample.")] = 250
    max_total_tokens: Annotated[
        int, Meta(gt=0, description="An agent's input and output tokens in one sample.")
    ] = 10_000_000
    max_seconds: Annotated[
        Annotated[float, Meta(gt=0, le=1e7)] | None,
        Meta(description="An agent's own time in one sample. The default is --timeout."),
    ] = None
    agent: Annotated[
        Literal["claude-code", "codex", "mini-swe-agent", "opencode"] | None,
        Meta(description="A tested set-up, in place of an agent's `command`."),
    ] = None

    @property
    def protocol(self) -> str | None:
        """The API that is spoken to the provider, if any is."""
        return self.api if self.provider in ("agent", "command") else self.provider

    def without_prices(self) -> Self:
        """A price moves no verdict, so locks and comparisons leave it out."""
        return structs.replace(self, prices=None)


class NamedModel(Model, frozen=True, omit_defaults=True):
    decode: Annotated[
        dict[str, Any] | None, Meta(description="Sent in place of all of [decode].")
    ] = None


class Toolchain(Struct, frozen=True):
    cc: Annotated[Text, Meta(description="g++ or clang++, by name or path.")] = "g++"
    std: Annotated[Text, Meta(description="The value of -std.")] = "c++20"
    sanitizers: Annotated[tuple[Sanitizer, ...], Meta(description="What watches each test.")] = (
        "address",
        "undefined",
    )

    @property
    def driver(self) -> str:
        """`gcc` and `clang` mean their C++ drivers, with any prefix or version."""
        return re.sub(r"\b(gcc|clang|cc)(?=(-[\d.]+)?$)", lambda name: _DRIVERS[name[1]], self.cc)


class Paths(Struct, frozen=True):
    template: Annotated[str, Meta(description="The prompt template.")] = "harness/prompt.tmpl"
    system: Annotated[str, Meta(description="The system prompt.")] = "harness/system.txt"
    golden: Annotated[str, Meta(description="The folder of the golden set.")] = "golden"
    lock: Annotated[str, Meta(description="The lock.")] = "harness/harness.lock.json"
    runs: Annotated[str, Meta(description="The folder of runs.")] = "runs"


class Locking(Struct, frozen=True):
    include: Annotated[tuple[str, ...], Meta(description="Globs of further files to lock.")] = ()
    exclude: Annotated[tuple[str, ...], Meta(description="Globs of files to leave out.")] = ()
    require_replay: Annotated[
        bool, Meta(description="Refuse a re-locked prompt with no replay, or a worse one.")
    ] = False


class Gate(Struct, frozen=True):
    margin: Annotated[
        Margin | None, Meta(description="The drop, in points, that `replay` samples to rule out.")
    ] = None
    set_aside: Annotated[
        dict[str, Text], Meta(description="Flaky cases kept out of the gate: id = reason.")
    ] = {}


class Settings(Struct, frozen=True):
    """The content of evallock.toml."""

    model: Annotated[Model | None, Meta(description="The model to sample.")] = None
    decode: Annotated[dict[str, Any], Meta(description="Sent to the provider as written.")] = {}
    toolchain: Annotated[Toolchain, Meta(description="How tests are built.")] = Toolchain()
    limits: Annotated[Limits, Meta(description="Limits for one test program.")] = Limits()
    paths: Annotated[Paths, Meta(description="Other places for the project's files.")] = Paths()
    lock: Annotated[Locking, Meta(description="What the lock covers.")] = Locking()
    gate: Annotated[Gate, Meta(description="What may fail a comparison.")] = Gate()
    models: Annotated[
        dict[str, NamedModel], Meta(description="Other models, which `--model NAME` chooses.")
    ] = {}

    @property
    def asks_a_model(self) -> bool:
        return self.model is not None or bool(self.models)

    def using(self, name: str) -> "Settings":
        """With `[models.NAME]` in place of `[model]`."""
        named = self.models[name]
        model = Model(**{key: getattr(named, key) for key in Model.__struct_fields__})
        decode = self.decode if named.decode is None else named.decode
        return structs.replace(self, model=model, decode=decode)
