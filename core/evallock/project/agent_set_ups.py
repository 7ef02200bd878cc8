"""The tested set-ups that `agent = "NAME"` stands for.

Each is spelt out as the settings are read, so the lock holds the whole command. If a later
evallock changes one, that shows as drift. Each agent is in evallock's sandbox already, so its own
questions are off, and so are its telemetry, updates, downloads and web tools.
"""

import json
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from msgspec import structs

from evallock.project.schema import Model

M = TypeVar("M", bound=Model)
# The gateway decides when a provider has stalled, and a build can take minutes.
_REQUEST_MILLISECONDS, _COMMAND_SECONDS = 3_600_000, 600


class _Launch(NamedTuple):
    command: tuple[str, ...]
    env: dict[str, str]


def _claude_code(model: Model) -> _Launch:
    command = (
        *("claude", "--print", "--model={{model}}", "--dangerously-skip-permissions"),
        *("--no-session-persistence", "--strict-mcp-config"),
        # Work that it did in a worktree would not be in the diff.
        "--disallowedTools=WebSearch,WebFetch,EnterWorktree",
    )
    env = {
        "IS_SANDBOX": "1",  # Otherwise it will not skip its questions as root.
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "API_TIMEOUT_MS": str(_REQUEST_MILLISECONDS),
        "BASH_DEFAULT_TIMEOUT_MS": str(1000 * _COMMAND_SECONDS),
    }
    return _Launch(command, env)


def _codex(model: Model) -> _Launch:
    gateway = (
        "{name='gateway', base_url='{{base_url}}', env_key='OPENAI_API_KEY', "
        f"stream_idle_timeout_ms={_REQUEST_MILLISECONDS}}}"
    )
    settings = (
        *("approval_policy=never", "model_provider=gateway", f"model_providers.gateway={gateway}"),
        *("analytics.enabled=false", "feedback.enabled=false", "otel.metrics_exporter=none"),
        *("check_for_update_on_startup=false", "web_search=disabled"),
    )
    command = (
        *("codex", "exec", "--ephemeral", "--model={{model}}", "--sandbox=danger-full-access"),
        *(f"--config={setting}" for setting in settings),
        *(f"--disable={x}" for x in ("apps", "plugins", "daemon_auto_start", "daemon_updates")),
    )
    return _Launch(command, {})


def _mini_swe_agent(model: Model) -> _Launch:
    command = (
        *("mini", "--yolo", "--exit-immediately", "--cost-limit=0"),
        *(f"--model={model.api}/{{{{model}}}}", "--task={{user_prompt}}"),
        "--config=mini.yaml",  # Its own defaults.
        "--config=agent.system_template={{ SYSTEM }}",  # It fills this in from the environment.
        f"--config=environment.timeout={_COMMAND_SECONDS}",
    )
    env = {
        "SYSTEM": "{{system_prompt}}",
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",  # It would stop at a model that has no price.
        "LITELLM_LOCAL_MODEL_COST_MAP": "true",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "true",
    }
    return _Launch(command, env)


def _opencode(model: Model) -> _Launch:
    is_anthropic = model.api == "anthropic"
    options = {
        "baseURL": "{{base_url}}" + "/v1" * is_anthropic,
        "apiKey": f"{{env:{str(model.api).upper()}_API_KEY}}",
        "timeout": False,
    }
    provider = {"options": options, "models": {model.name: {}}}
    # Its `openai` speaks only the Responses API, which many other servers lack.
    name = str(model.api)
    if not is_anthropic and model.base_url and "/responses" not in model.base_url:
        name, provider = "gateway", provider | {"npm": "@ai-sdk/openai-compatible"}
    settings = {
        "provider": {name: provider},
        "enabled_providers": [name],
        "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
        "share": "disabled",
        "snapshot": False,
        "formatter": False,
        "lsp": False,
    }
    disabled = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS PROJECT_CONFIG"
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(1000 * _COMMAND_SECONDS),
        "npm_config_offline": "true",
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in disabled.split()},
    }
    # With a title, it does not ask the model for one.
    return _Launch(
        ("opencode", "run", "--pure", f"--model={name}/{{{{model}}}}", "--title=Task"), env
    )


class AgentSetUp(NamedTuple):
    # The first is the default.
    apis: tuple[str, ...]
    launch: Callable[[Model], _Launch]
    # The programs that it needs, and how to get each.
    programs: dict[str, str]


SET_UPS = {
    "claude-code": AgentSetUp(
        ("anthropic",), _claude_code, {"claude": "npm install --global @anthropic-ai/claude-code"}
    ),
    "codex": AgentSetUp(("openai",), _codex, {"codex": "npm install --global @openai/codex"}),
    "mini-swe-agent": AgentSetUp(
        ("openai", "anthropic"), _mini_swe_agent, {"mini": "pipx install mini-swe-agent"}
    ),
    "opencode": AgentSetUp(
        ("openai", "anthropic"),
        _opencode,
        # Without ripgrep, which it would download, each of the model's searches fails.
        {"opencode": "npm install --global opencode-ai", "rg": "apt install ripgrep"},
    ),
}


def spelt_out(model: M) -> M:
    """The user's `env` is laid over the set-up's."""
    if model.agent is None:
        return model
    set_up = SET_UPS[model.agent]
    model = structs.replace(model, api=model.api or set_up.apis[0])
    command, env = set_up.launch(model)
    return structs.replace(model, command=command, env=env | model.env)
