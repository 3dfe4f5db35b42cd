"""Which names decide something in a template."""

import json

import pytest

from mulligan.expressions.template import compile_template


@pytest.mark.parametrize(
    ("expression", "weighed"),
    [
        ("'Basic ' ~ (input.user ~ ':' ~ secrets.A) | b64encode", ""),
        ("{'signed': input | tojson | hmac(secrets.A)}", ""),
        ("secrets.A if vars.live else secrets.B", "vars"),
        ("1 if secrets.A else input", "secrets"),
        ("[secrets.A == 'x', input]", "secrets"),
        ("secrets.A.startswith('x')", "secrets"),
        ("vars.hosts[secrets.A]", "secrets"),
        ("input | select('eq', secrets.A)", "input secrets"),
    ],
)
def test_a_name_is_weighed_unless_it_is_only_written_out(expression, weighed):
    template = compile_template(json.dumps({"a": [1, f"is ${{{{ {expression} }}}}"]}))
    assert template.weighed == set(weighed.split())
