"""How a donor's hair is laid on a head, on plain shapes."""

import dataclasses

import numpy as np
import pytest

from face_core.parts import FACE
from face_core.photo.crops import Crop, Photo
from face_core.photo.face import CANVAS, INSIDE, SIDE, Face
from fm_jax.photo.painter import wigs

SKIN, NOSE, EAR, OTHER_EAR, HAIR, HAT = map(FACE.names.index, ("skin", "nose", "l_ear", "r_ear", "hair", "hat"))
EVERYWHERE = np.ones((CANVAS, CANVAS), bool)


def head(left=240, right=440, nose=340, skin=(200, 150, 120)):
    """Its hair is as wide as its face, and it shows one ear, on the right."""
    labels = np.zeros((CANVAS, CANVAS), np.uint8)
    labels[140:220, left:right], labels[220:520, left:right] = HAIR, SKIN
    labels[330:400, nose - 15 : nose + 15], labels[320:380, right : right + 20] = NOSE, EAR
    pixels = np.where(np.isin(labels, (SKIN, NOSE, EAR))[..., None], skin, 30).astype(np.uint8)
    canvas = Crop.middle(CANVAS, CANVAS)
    return Face("", Photo(pixels), canvas.widened(SIDE / CANVAS), labels[INSIDE], lambda *_: labels)


def place(target, donor):
    return wigs.place(target, target.canvas_mask, donor, CANVAS)


def test_hair_takes_the_place_and_width_of_the_face_and_keeps_its_colour():
    wig = place(head(), head(260, 440, 350, skin=(90, 60, 40)))
    columns = np.flatnonzero((wig.labels == HAIR).any(0))
    assert (columns[0], columns[-1]) == pytest.approx((240, 439), abs=2)
    assert np.median(wig.colours[wig.labels == HAIR], 0).tolist() == [30] * 3
    assert np.median(wig.colours[wig.labels == EAR], 0) == pytest.approx((200, 150, 120), abs=3)


@pytest.mark.parametrize(("nose", "ear"), [(380, EAR), (340, EAR), (300, OTHER_EAR)])
def test_a_donor_is_mirrored_only_if_it_looks_the_other_way(nose, ear):
    labels = place(head(nose=380), head(nose=nose)).labels
    assert set(np.unique(labels)) & {EAR, OTHER_EAR} == {ear}
    assert (np.nonzero(labels == ear)[1].mean() > 340) == (ear == EAR)


def test_hair_in_the_margin_counts_only_if_it_is_joined_to_the_heads():
    face = head()
    parsed = face.canvas_mask.copy()
    parsed[20:140, 300:340] = parsed[200:400, :60] = HAIR
    labels = Face("", face.photo, face.crop, parsed[INSIDE], lambda *_: parsed).canvas_mask
    assert (labels[20:140, 300:340] == HAIR).all() and not labels[:, :60].any()


def test_doubtful_backdrop_is_stray_hair_only_if_it_touches_the_person_and_no_mask_was_given():
    ponytail, lamp = np.zeros((2, CANVAS, CANVAS), bool)
    ponytail[400:600, 200:240] = lamp[100:200, 520:560] = True
    face = dataclasses.replace(head(), find_hair=lambda *_: ponytail | lamp | (head().canvas_mask == HAIR))
    np.testing.assert_array_equal(face.stray_hair, ponytail)
    assert not face.with_mask(face.mask).stray_hair.any()


def test_only_a_hidden_ear_is_borrowed_and_a_hat_stays():
    wig, labels = place(head(), head()), head().canvas_mask
    assert not wigs.draft(labels, wig, EVERYWHERE).removed[labels == EAR].any()
    hidden = np.where(labels == EAR, HAIR, labels)
    hidden[140:180, 240:440] = HAT
    draft = wigs.draft(hidden, wig, EVERYWHERE)
    assert (draft.labels[labels == EAR] == EAR).all() and not draft.removed[labels == EAR].any()
    assert draft.hair[190:210, 250:430].all() and not draft.hair[hidden == HAT].any()
