from tfknot.render.document import CodeBlock, Document, HeadedSection, ItemList, Labelled, StrongParagraph, TextTable
from tfknot.render.markdown import write_markdown
from tfknot.render.text import write_text

PATCH = CodeBlock(["-\tname = ```", "+\tname = 1"], "diff")
DOCUMENT = Document(
    "2 roots",
    lead=[TextTable(["Root", "Outcome"], [['m.a["x|y"]', "fails"], ["app", "passes"]])],
    body=[
        HeadedSection(
            "cycle", [Labelled("Fix", [ItemList([["Edit it.", PATCH]], numbered=True)], collapsed=True)], "warning"
        )
    ],
    closing=[Labelled("Actions", ["add", "destroy"])],
)


def test_text():
    assert write_text(DOCUMENT).splitlines() == [
        "2 roots",
        "Root        Outcome",
        'm.a["x|y"]  fails',
        "app         passes",
        "",
        "WARNING cycle",
        "  Fix     1. Edit it.",
        "             -\tname = ```",
        "             +\tname = 1",
        "",
        "Actions        add",
        "               destroy",
    ]


def test_markdown():
    assert write_markdown(DOCUMENT).split("\n\n") == [
        "## tfknot: 2 roots",
        '| Root | Outcome |\n|---|---|\n| `m.a["x\\|y"]` | fails |\n| app | passes |',
        "### Warning: cycle",
        "<details><summary>Fix</summary>",
        "1. Edit it.",
        "   ````diff\n   -\tname = ```\n   +\tname = 1\n   ````",
        "</details>",
        "**Actions:**",
        "- add\n- destroy\n",
    ]


def test_users_text_stays_text_in_every_part():
    odd = "<b>@team\n\x1b[2J"
    parts = [
        odd,
        StrongParagraph(odd),
        Labelled(odd, [odd]),
        Labelled(odd, [odd], collapsed=True),
        TextTable([odd], [[odd]]),
    ]
    document = Document(odd, body=[HeadedSection(odd, [*parts, ItemList([[odd]])])])
    text, markdown = write_text(document), write_markdown(document)
    assert text.count(r"<b>@team\n\x1b[2J") == markdown.count("&lt;b&gt;@&#8203;team") == 11
    assert "\x1b" not in text + markdown and "<b>" not in markdown


def test_a_comment_is_cut_between_rows_and_sections_and_keeps_its_closing():
    table = TextTable(["Root", "Outcome"], [[f"root{number}", "passes"] for number in range(500)])
    sections = [HeadedSection(f"root{number}", ["words " * 20]) for number in range(500)]
    for limit in range(1000, 1040):
        comment = write_markdown(Document("Many", [table], sections, ["The end."]), limit)
        assert limit - 250 < len(comment) <= limit
        assert "| passes |\n\nThe rest did not fit" in comment and "### root0" in comment
        assert comment.endswith("words \n\nThe rest did not fit in a comment.\n\nThe end.\n")


def test_code_that_fills_a_comment_is_left_out_and_not_the_findings():
    moves = HeadedSection("renamed", ["Add these.", CodeBlock(["moved { from = a.b }"] * 5000, "hcl")])
    comment = write_markdown(Document("One", [], [moves, HeadedSection("next", ["More."])], []))
    assert "Add these.\n\nThese 5,000 lines do not fit" in comment and comment.endswith("More.\n")
