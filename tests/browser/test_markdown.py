import pytest

RENDER = """async (text) => {
    const [{ h }, { render }] = await Promise.all([import("/static/dom.js"), import("/static/markdown.js")]);
    return h("div", render(text)).innerHTML;
}"""
CASES = {
    "# 1\n2 *3* **4** `<5>`": "<h1>1</h1><p>2 <em>3</em> <strong>4</strong> <code>&lt;5&gt;</code></p>",
    "\ufeff# One\r\n\r\ntwo\r\n": "<h1>One</h1><p>two</p>",
    "snake_case_name, 2 * 3 * 4, \\*plain\\*": "<p>snake_case_name, 2 * 3 * 4, *plain*</p>",
    "- a\n  - b\n- c": "<ul><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ul>",
    "3. a\n\n4. b": '<ol start="3"><li><p>a</p></li><li><p>b</p></li></ol>',
    "> a\n\n---": "<blockquote><p>a</p></blockquote><hr>",
    "```sh\n# a\n```\n```\nopen": "<pre># a</pre><pre>open</pre>",
    "|a|b|\n|-|:-:|\n|1|2|": "<table><tr><th>a</th><th>b</th></tr><tr><td>1</td><td>2</td></tr></table>",
    "[a](javascript:b) ![c](d)": "<p>a <small>(javascript:b)</small> [image: c] <small>(d)</small></p>",
    "<img src=x onerror=y>&lt;": "<p>&lt;img src=x onerror=y&gt;&amp;lt;</p>",
}


@pytest.mark.parametrize("text", CASES, ids=range(len(CASES)))
def test_markdown_becomes_inert_elements(modules, text):
    assert modules.evaluate(RENDER, text) == CASES[text]


@pytest.mark.parametrize("unit", ["> ", "- ", "[", "[](", "**a ", "`a ", " _a", "\n"])
def test_the_largest_preview_of_unclosed_or_nested_markup_is_rendered(modules, unit):
    assert modules.evaluate(RENDER, unit * ((128 << 10) // len(unit)) + " end").count("end") == 1
