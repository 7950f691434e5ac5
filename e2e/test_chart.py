"""How the chart reads its values. These tests need Helm alone."""

import pytest

from e2e.kube import CHART, CommandError, run

DIGEST = "sha256:" + "0" * 64


def render(values: str, *options: str) -> str:
    return run("helm", "template", CHART, "--values", "-", *options, stdin=values)


@pytest.mark.parametrize(
    ("setting", "image"),
    [
        ("image.tag=20261225", "streamcluster:20261225"),
        ("image.tag=1.10", "streamcluster:1.10"),
        ("image.repository=registry:5000/a/b", "registry:5000/a/b:dev"),
        (f"image.digest={DIGEST}", f"streamcluster@{DIGEST}"),
    ],
)
def test_one_image_is_the_operators_and_its_default(setting: str, image: str) -> None:
    rendered = render("", "--set", setting)
    assert f'image: "{image}"' in rendered
    assert f'"--image={image}"' in rendered


def test_large_numbers_keep_their_digits() -> None:
    rendered = render(
        "{benchmarkStartSeconds: 1000000, localVolumes: [{node: a, path: /b, size: 45097156608}]}"
    )
    assert "--benchmark-start-seconds=1000000\n" in rendered
    assert 'storage: "45097156608"' in rendered


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ("image: {tag: 1.0}", "put it in quotes"),
        ("image: {repository: 'streamcluster:1'}", "repository"),
        ("localVolume: []", "localVolume"),
        ("localVolumes: [{node: a, path: b, size: 1Gi}]", "path"),
        ("localVolumes: [&d {node: a, path: /b, size: 1Gi}, *d]", "lists a:/b twice"),
    ],
)
def test_wrong_values_are_refused(values: str, says: str) -> None:
    with pytest.raises(CommandError, match=says):
        render(values)
