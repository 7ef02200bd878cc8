import pytest

from evallock.prompts import TemplateProblem, render_prompt, template_problems
from tests.support import FILES

TEMPLATE = "harness/prompt.tmpl"


@pytest.fixture
def modelled(project):
    return project.write({"evallock.toml": '[model]\nprovider = "command"\ncommand = "cat"\n'})


def rendered(folder):
    project = folder.load()
    return render_prompt(project, project.case("wrap"))


def test_without_a_model_the_template_is_opaque(project):
    assert rendered(project).user == FILES[TEMPLATE]


def test_the_model_gets_the_bytes_that_were_hashed(modelled):
    template = "\ufeff{{ task }}{{ sources[1].path }}\r\n{{ visible.text }}\r\n"
    modelled.write({TEMPLATE: template, "tasks/wrap.md": "\ufeff{{ 1 }} <é>\r\n"})
    prompt = rendered(modelled)
    assert prompt.user == f"{{{{ 1 }}}} <é>\nsrc/wrap.cpp\n{FILES['tests/visible.cpp']}\n"
    assert prompt.system == FILES["harness/system.txt"]


@pytest.mark.parametrize(
    "expression",
    [
        "{{ hidden }}",
        "{{ visible.txet }}",
        "{{ task.__class__.__mro__ }}",
        "{% include 'oracles/hidden.cpp' %}",
        "{{ sources | random }}",
        "{{ 1 / 0 }}",
    ],
)
def test_a_template_that_cannot_be_rendered_names_its_line(modelled, expression):
    with pytest.raises(TemplateProblem) as raised:
        rendered(modelled.write({TEMPLATE: f"First.\n{expression}\n"}))
    assert (raised.value.path, raised.value.line) == (TEMPLATE, 2)


def test_checking_a_template_evaluates_nothing(modelled):
    assert template_problems(modelled.write({TEMPLATE: "{{ 9 ** 9 ** 9 }}"}).load()) == []
