"""Templates, with Jinja2 as the reference."""

import jinja2
import pytest

from pullwright.language.templates.template import logins_in
from tests.support import findings, pullwright, rule, rule_file, simulate, write

BODY = "Intro text\n\n## Description\nIt's a long-winded line of words.\n### Part\nMore\n## Tests\n----------\nNone"
COMMITS = [
    {"commit_message": "One\n\nWhy", "author": "Ana", "email_author": "ana@example.com", "sha": "abcdef0123"},
    {"commit_message": "Two", "author": "Bo", "email_author": "bo@example.com", "sha": "1234567890"},
    {"commit_message": "Three", "author": "Bo", "email_author": "BO@example.com", "sha": "fedcba9876"},
]
FACTS = {
    "number": 7,
    "title": "fix(parser): don't drop the last line of a file",
    "author": "ana",
    "head": "feature/x/ABC-12",
    "body": BODY,
    "draft": False,
    "label": ["bug", "Area: ui", "backport-1.2"],
    "assignee": [],
    "approved-reviews-by": ["cy", "bo"],
    "commits": COMMITS,
}
LIKE_JINJA2 = r"""
{{ title }} (#{{number}}) {{ draft }} {{ label }} {{ none }} {{ 7 / 2 }} {{ 7 // 2 }} {{ number ~ "x" }}
{{ title[:10] }}|{{ head[-6:] }}|{{ label[1:] | join }}|{{ (title | upper)[::2] }}
{% set body = body | trim %}{{ body }}
{{ "" | default("none", true) }} {{ assignee | first | default("nobody") }} {{ assignee | d("x", boolean=true) }}
@{{ approved_reviews_by | join(', @') }} {{ commits | join(", ", attribute="author") }} {{ commits | join("+", "sha") }}
{{ title | replace("e", "E") }} {{ title | replace("e", "E", 2) }} {{ title | replace("e", "E", count=1) }}
{{ body | indent }}|{{ body | indent(2, true) }}|{{ body | indent(width=2, blank=true) }}|{{ body | indent("> ") }}
{{ title | truncate(20) }} {{ title | truncate(20, true, "~", 0) }} {{ title | truncate(length=9, end="") }}
{{ body | wordwrap(12) }}|{{ body | wordwrap(5, false) }}|{{ title | wordwrap(9, wrapstring=";") }}
{{ 2.567 | round }} {{ 2.567 | round(2) }} {{ 2.567 | round(1, "floor") }} {{ 2.5 | round }} {{ number | round }}
{{ title | title }} {{ title | capitalize }} {{ title | lower | length }} {{ title | wordcount }} {{ author | center(9) }}
{{ title | int }} {{ title | int(3) }} {{ "12" | int + 1 }} {{ "1.5" | float }} {{ -3 | abs }} {{ [1, 2] | sum }}
{{ label | sort | join }} {{ label | sort(true) | join }} {{ label | max }} {{ label | reverse | list | last }}
{{ title | e }} {{ "<b>a</b>  b" | striptags }} {{ title | urlencode }} {{ label | tojson }} {{ "%s-%03d" | format(author, 7) }}
{{ title | trim("fe") }} {{ label | batch(2) | list }} {{ label | map("upper") | join }} {{ label | count }}
{{ body.split('----------')[0] | trim }}|{{ head.split("/", 1)[-1] }}|{{ body.splitlines()[0] }}|{{ title.strip("f") }}
{{ head.rsplit("/", 1)[1].lower() }} {{ title.partition(": ")[2] }} {{ "a" ~ head.removeprefix("feature/").zfill(12) }}
{{ label[2].removeprefix("backport-").rpartition(".")[0] }} {{ (head | upper).ljust(20, ".") }} {{ label.index("bug") }}
{% if not head.rsplit(author.removesuffix("na"))[0].istitle() %}a.rsplit("b"){% endif %} {{- "x.rsplit(" -}} !
{{ title.startswith(("fix", "feat")) }} {{ title.replace("x", "y").upper() }} {{ "{} {}".format(author, number) }}
{{ ", ".join(label) }} {{ title.find("p") }} {{ title.count("e") }} {{ "bug" in label }} {{ "x" if draft }}.
{% for commit in commits %}{{ loop.index }}. {{ commit.sha[:7] }} {{ commit.commit_message.split("\n")[0] }};{% endfor %}
{% for c in commits | unique(false, "email_author") | rejectattr("author", "==", "Ana") %}{{ c.author }};{% endfor %}
{{ commits | map(attribute="author") | unique | join(",") }} {{ (commits | last).author }} {{ commits | length }}
{% for name, some in commits | groupby("author") %}{{ name }}={{ some | length }} {% endfor %}.
{{ commits | sort(attribute="sha") | map(attribute="author") | join }} {{ commits | selectattr("author", "eq", "Bo") | list | length }}
{% for label in label if label.startswith("b") -%} {{ label }}{{ ", " if not loop.last }} {%- else %}none{% endfor %}
{% set n = namespace(found=false) %}{% for l in label %}{% set n.found = n.found or ":" in l %}{% endfor %}{{ n.found }}
{% macro at(login) %}@{{ login }}{% endmacro %}{{ at(author) }}{# {{ x | y }} #}{% raw %}{{ x | y }}{% endraw %}
{% filter upper %}{{ author }}{% endfilter %} {% set text %}{{ head }}{% endset %}{{ text }} {{ number is odd }}
{{ "%s-%03d" % (author, number) }} {{ "%(a)s" % {"a": title} }} {{ number % 4 }} {{ 2 ** 10 }} {{ "-" * 20 }}
{% set seen = [] %}{% for c in commits if c.author not in seen %}{{ seen.append(c.author) or "" }}{% endfor %}{{ seen }}
{% set comma = joiner() %}{% set row = cycler("a", "b") %}{% for l in label %}{{ comma() }}{{ row.next() }}{% endfor %}
<a{{ {"title": title} | xmlattr }}> {% for key, value in {"a": 1}.items() %}{{ key }}={{ value }}{% endfor %}
""".strip().splitlines()  # noqa: E501


def result_of(template, **facts):
    return simulate(rule_file(rule("it", [], comment={"message": template})), FACTS | facts).json


def rendered(template, **facts):
    result = result_of(template, **facts)
    assert "failed" not in result, result
    return result["actions"][0]["message"]


@pytest.mark.parametrize("template", LIKE_JINJA2)
def test_a_template_gives_what_jinja2_gives(template):
    variables = {name.replace("-", "_"): value for name, value in FACTS.items()}
    assert rendered(template).strip() == jinja2.Template(template).render(variables).strip()


@pytest.mark.parametrize(
    ("template", "facts", "expected"),
    [
        ('{{ body | get_section("## Description") }}', {}, "It's a long-winded line of words.\n### Part\nMore"),
        ('{{ body | get_section("## Nothing", "none") }}', {}, "none"),
        ('{{ body | get_section("## Nothing", default="") }}.', {}, "."),
        ('{{ body | get_section("# A") }}', {"body": "# A\r\n```\r\n# B\r\n```\r\n# C"}, "```\n# B\n```"),
        ("{{ body | markdownify }}", {"body": '<b>a</b> <a href="/x">b</a> 1 < 2'}, "**a** [b](/x) 1 < 2"),
        ("{{ approvers }}; {{ labels }}", {}, "@cy, @bo; bug, Area: ui, backport-1.2"),
        ("{% for commit in commits[1:] %}{{ commit }};{% endfor %}", {}, "Two;Three;"),
        ("{{ commits[1:] | join('+') }} {{ commits[1] | upper }} {{ 'a' ~ commits[1] }}", {}, "Two+Three TWO aTwo"),
        (
            "{% for p in co_authors %}{{ p.name }} ({{ p.email }}){% endfor %}",
            {"commits": COMMITS[1:]},
            "Bo (bo@example.com)",
        ),
        ("{{ milestone }}{{ merged_by }}.", {}, "."),
        ("{{ commits[0] | attr('sha') }}", {}, "abcdef0123"),
        (
            "{{ created_at.strftime('%d %B') }} {{ created_at[:4] }}",
            {"created-at": "2024-03-09T10:00Z"},
            "09 March 2024",
        ),
        ("{{ title }}", {"title": "{{ 7 * 7 }}"}, "{{ 7 * 7 }}"),
    ],
)
def test_what_rule_files_add_to_jinja(template, facts, expected):
    assert rendered(template, **facts) == expected


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ('{{ body | get_section("## Nothing") }}', "no section `## Nothing`"),
        ("{{ commits[0].autor }}", "undefined"),
        ("{{ title | truncate('x') }}", "wrong arguments"),
        ("{{ title | truncate(1) }}", "wrong arguments"),
        ("{{ title.__class__ }}", "undefined"),
        ("{{ '{0.__class__}'.format(title) }}", "undefined"),
        ("{{ title | attr('__class__') }}", "undefined"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "nested too deeply"),
    ],
)
def test_a_template_that_fails_posts_nothing(template, reason):
    result = result_of(template)
    assert result["actions"] == []
    assert reason in result["failed"][0]["error"]


RUNAWAYS = r"""
{{ ([body] * 99999) | sort }}
{% set n = namespace(text=body) %}{% for i in range(99) %}{% set n.text = n.text ~ n.text %}{% endfor %}
{% set n = namespace(all=[body]) %}{% for i in range(99) %}{% set n.all = [n.all, n.all] %}{% endfor %}{{ n.all }}
{% set all = [1] %}{% for i in all %}{{ all.append(i) or "" }}{% endfor %}
{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}
{% macro two(n) %}{{ two(n - 1) ~ two(n - 1) if n }}{% endmacro %}{{ two(50) }}
{{ 9 ** (9 ** 9) }}
{{ "x" * 999999999 }}
{{ "%999999999s" % title }}
{{ "%*s" | format(999999999, title) }}
{{ "{:999999999}".format(title) }}
{{ title | center(999999999) }}
{{ title.zfill(999999999) }}
{{ body | indent(999999999) }}
{{ ("a" * 99999) | replace("a", "b" * 99999) }}
{{ range(99999) | join("a" * 99999) }}
{{ range(99999) | groupby(1, "a" * 99999) }}
{{ range(99999) | map(attribute="a" * 99999) | list }}
{{ label | batch(999999999, "x") | list }}
""".strip().splitlines()


@pytest.mark.parametrize("template", RUNAWAYS)
def test_a_template_that_runs_away_is_stopped(template):
    assert "too much work" in result_of(template)["failed"][0]["error"]


def test_a_long_description_is_well_inside_the_limit_of_work():
    body = "<p>Some words, and <b>more</b>.</p>\n" * 1800
    template = (
        "{{ body | get_section('# None', body) | markdownify | replace('words', 'text') | wordwrap(72) | indent }}"
    )
    assert rendered(template, body=body).count("Some text") == 1800


def test_a_file_with_too_much_template_text_is_refused():
    rules = [rule(str(n), [], comment={"message": f"{{{{ title | upper }}}} {n}" + "x" * 15_000}) for n in range(7)]
    assert "100,000 characters of templates" in findings(rule_file(*rules))[-1]["message"]


def test_verbose_shows_the_whole_message():
    write("rules.yml", rule_file(rule("it", [], comment={"message": "Hello\n\n- {{ author }}"})))
    shown = pullwright(
        "simulate", "--config", "rules.yml", "--facts", write("f.json", '{"author": "ana"}'), "--verbose"
    )
    assert "      Hello\n      \n      - ana\n" in shown.out


def test_a_template_waits_for_an_unknown_fact():
    result = result_of("{{ title[:3] }}", unknown=["title"])
    assert (result["actions"], "failed" in result) == ([], False)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ autor }}", "did you mean `author`"),
        ("{{ approved-reviews-by | join }}", "as `approved_reviews_by`"),
        ("{{ titel[:3] }}", "did you mean `title`"),
        ("{% if draft %}{{ title | shout }}{% endif %}", "`shout`"),
        ("{{ label | random }}", "`random`"),
        ("{% if draft %}", "not valid"),
        ("{% include 'other' %}", "cannot use"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "nested too deeply"),
    ],
)
def test_a_template_that_cannot_work_is_refused_at_load(template, cause):
    (finding,) = findings(rule_file(rule("it", [], comment={"message": template})))
    assert finding["severity"] == "error"
    assert cause in finding["message"]


@pytest.mark.parametrize(
    ("template", "logins"),
    [
        ("{{ author }}", ["ana"]),
        ("{% for login in approved_reviews_by %}{% if loop.first %}\n{{ login }}\n{% endif %}{% endfor %}", ["cy"]),
        ("{% for login in assignee %}{{ login }}{% endfor %}", []),
    ],
)
def test_an_assignee_can_be_a_template(template, logins):
    actions = simulate(rule_file(rule("it", [], assign={"add_users": [template]})), FACTS).json["actions"]
    assert [login for action in actions for login in action["add"]] == logins


@pytest.mark.parametrize(
    "template", ["{{ approvers }}", "{% for login in approved_reviews_by %}{{ login }} {% endfor %}"]
)
def test_a_template_can_name_several_people(template):
    assert logins_in(rendered(template)) == ["cy", "bo"]
