import pytest
from hypothesis import given
from hypothesis import strategies as st

from pullwright.config.rulefile import load
from pullwright.config.yaml.edits import TextEdit, apply, replace_conditions
from pullwright.config.yaml.tree import parse
from pullwright.model.finding import Finding, InvalidFile, Source

HEAD = "pull_request_rules:\n- name: é😀\n  actions: {}\n  conditions:"


def errors(source):
    with pytest.raises(InvalidFile) as refused:
        load(source)
    return refused.value.findings


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\n  - lable=x  # why", "\n  - label=x  # why"),
        ("\n  - 'lable=it''s so'", "\n  - 'label=it''s so'"),
        ('\n  - "titel~=\\\\d"', '\n  - "title~=\\\\d"'),
        ("\n  - &mine lable=x\n  - *mine", "\n  - &mine label=x\n  - *mine"),
        ("\n  - commits-behind>1", '\n  - "#commits-behind>1"'),
        ("\n  - #files>1\n  - draft", '\n  - "#files>1"\n  - draft'),
        ("\n  - label=kind: bug # why", '\n  - "label=kind: bug" # why'),
        ("\n  - label=kind:\n  - draft", '\n  - "label=kind:"\n  - draft'),
        ("\n  - >- # why\n    lable=x\n\n  - draft", "\n  - label=x # why\n\n  - draft"),
        (" [label=😀, lable=x, label=a: b ]", ' [label=😀, label=x, "label=a: b" ]'),
    ],
)
def test_a_fix_changes_only_its_condition(before, after):
    source = Source("rules.yml", HEAD + before)
    fixed = replace_conditions(source, errors(source))
    assert fixed.text == HEAD + after
    load(fixed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_encoding_and_line_ends_stay(encoding):
    saved = (HEAD + "\n  - lable=x\n").replace("\n", "\r\n")
    source = Source.decode("rules.yml", saved.encode(encoding))
    assert replace_conditions(source, errors(source)).encode() == saved.replace("lable", "label").encode(encoding)


def test_findings_about_another_file_are_passed_over():
    ours, theirs = (Source(name, HEAD + "\n  - lable=x") for name in ("ours.yml", "theirs.yml"))
    assert replace_conditions(ours, errors(theirs)) is ours


def test_of_overlapping_edits_the_first_is_made():
    assert apply(Source("", "abcdef"), [TextEdit(2, 5, "Y"), TextEdit(1, 3, "X"), TextEdit(6, 6, "!")]).text == "aXdef!"


@given(
    st.text(st.sampled_from("a -#:,[]{}'\"\\&*!|>?%@`~\n\té\x85\u2028\x7f\xa0😀"), max_size=8),
    st.sampled_from(["old", "'old'", '"old"', "&a old"]),
    st.sampled_from(["- %s # c\n- next\n", "[%s, next]", "[\n  %s # c\n  , next]"]),
)
def test_any_text_reads_back_as_itself(text, old, around):
    source = Source("", around % old)
    finding = Finding("any", "warning", parse(source, [])[0].place, "", fix=text)
    assert parse(replace_conditions(source, [finding]), []) == [text, "next"]
