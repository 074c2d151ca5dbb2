import re


def list_links(page):
    sidebar = page[page.index('class="sidebar"') : page.index("</nav>")]
    return re.findall(r'<li><a href="[^"]+"( aria-current="page")?>(\w+)', sidebar)


def test_the_navigation_is_grouped_by_the_steps_of_the_loop(client_as):
    page = client_as("reviewer").get("/p/default/runs/compare/").text
    groups = re.findall(r'<ul aria-label="(\w+) pages">', page)
    assert groups == ["Import", "Evaluate", "Annotate", "Review"]
    assert len(list_links(page)) == 11
    assert [title for is_current, title in list_links(page) if is_current] == ["Runs"]


def test_an_annotator_sees_no_empty_group(client_as):
    page = client_as("annotator").get("/p/default/label/").text
    assert re.findall(r'<ul aria-label="(\w+) pages">', page) == ["Annotate"]
    assert [title for _, title in list_links(page)] == ["Label", "Settings"]
