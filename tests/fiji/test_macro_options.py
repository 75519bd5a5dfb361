from pathlib import Path

import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.arguments import keywords
from unet_fiji_bridge.fiji.macro_options import parse_options

KEYS = {"model": False, "base_model": False, "min_size": False, "labels": True}


@pytest.mark.parametrize(
    "path",
    [
        "/my models/a, b.h5",
        "/a/[1] b/m.h5",
        "/a/b] c/m.h5",
        "/a/b] c d/m.h5",
        "/a/[b c/m.h5",
        "/a/[b] labels x=1/m.h5",
        r"C:\Users\Zoë\new 'one' \"two\".h5",
    ],
)
def test_a_path_stays_text(path):
    assert parse_options(f"model=[{path}] labels min_size=[3]", KEYS) == {
        "model": [path],
        "labels": ["true"],
        "min_size": ["3"],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("base_model=b model=m", {"base_model": ["b"], "model": ["m"]}),
        ("model=a model='b c'", {"model": ["a", "b c"]}),
        ("model=[] more=[] labels=false", {}),
        (
            "more=[min_size=2 model=[a b]] labels=True",
            {"min_size": ["2"], "model": ["a b"], "labels": ["true"]},
        ),
        ("more=[--labels --min-size 2]", {"labels": ["true"], "min_size": ["2"]}),
        ('model=[ "C:/my models/a.h5" ]', {"model": ["C:/my models/a.h5"]}),
        ('more=[model="a b" labels]', {"model": ["a b"], "labels": ["true"]}),
        ("more=labels", {"labels": ["true"]}),
    ],
)
def test_forms_of_options(text, expected):
    assert parse_options(text, KEYS) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle=a", "Did you mean model"),
        ("model=[a] lables", "Did you mean labels"),
        ("model=[a] typo=[b]", "no option 'typo'"),
        ("model=my file.h5", r"goes in \[brackets\]"),
        ("more=[typo=1]", "no option 'typo'"),
        ("model", "needs a value"),
        ("model=[a", "no ] at its end"),
        ("labels=maybe", "true or false"),
    ],
)
def test_mistakes_are_errors(text, message):
    with pytest.raises(InputError, match=message):
        parse_options(text, KEYS)


def test_a_tilde_is_the_home_folder_of_the_computer_that_has_the_file():
    options = parse_options("model=~/m.h5 remote_program=~/bin/p", {"model": False, "remote_program": False})
    assert Path(options["model"][0]) == Path.home() / "m.h5"
    assert options["remote_program"] == ["~/bin/p"]


def test_values_get_the_types_of_the_command_line():
    given = {"steps": ["5"], "from": ["-a b.h5"], "resume": ["true"], "data": ["for Fiji only"]}
    options = keywords("train", given, 1)
    assert {**options, "from_": str(options["from_"])} == {"steps": 5, "from_": "-a b.h5", "resume": True}


def test_an_unknown_choice_is_an_error():
    with pytest.raises(InputError, match="mirror"):
        keywords("segment", {"model": ["m.h5"], "average": ["mirorr"]}, 1)
