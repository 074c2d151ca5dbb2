from urllib.parse import urlsplit

import pytest

from tests.docs.manual import PAGES, ROOT, list_anchors, list_links


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in list_links(page):
        parts = urlsplit(link)
        if not parts.scheme:
            target = ((ROOT / page).parent / parts.path).resolve() if parts.path else ROOT / page
            assert target.exists(), link
            assert not parts.fragment or parts.fragment in list_anchors(target.relative_to(ROOT)), (
                link
            )


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {urlsplit(link).path for link in list_links("README.md")} == {"README.md"}
