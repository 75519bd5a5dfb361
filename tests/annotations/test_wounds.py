from dataclasses import replace

import pytest

from tests import assays
from unet_fiji_bridge import InputError
from unet_fiji_bridge.annotations.wounds import as_drawn


def named(*names):
    return [replace(e, labels=replace(e.labels, class_names=names)) for e in assays.examples("wound")]


@pytest.mark.parametrize("name", ["Foreground", "scratch", "Wound"])
def test_the_one_class_takes_the_name_that_was_told(name):
    assert {e.labels.class_names for e in as_drawn(named(name), "wound")} == {("wound",)}


def test_nothing_is_guessed():
    assert as_drawn(named("scratch"), None)[0].labels.class_names == ("scratch",)


@pytest.mark.parametrize(("name", "drawn"), [("wound", "cells"), ("cells", "wound"), ("Cell", "wound")])
def test_names_that_say_the_opposite_are_refused(name, drawn):
    with pytest.raises(InputError, match=f"count as {name}, but --drawn says {drawn}"):
        as_drawn(named(name), drawn)


def test_two_classes_are_refused():
    with pytest.raises(InputError, match="have wound, cells"):
        as_drawn(named("wound", "cells"), "wound")
