import numpy as np
import pytest

from pointdg.data.readers import read_shape
from tests.data.readers.files import PYRAMID, PYRAMID_AREA, PYRAMID_FACES, area, refusal, write

# Different along each axis, so that a turn or a mirror would show.
PART = PYRAMID * [1, 2, 5] + [1, 2, 3]


def step(vertices, prefix=".MILLI."):
    """The pyramid's faces on these vertices, as a faceted solid."""
    entities = []

    def add(entity):
        entities.append(f"#{len(entities) + 1}={entity};\n")
        return f"#{len(entities)}"

    def triple(kind, values):
        return add("{}('',({:f},{:f},{:f}))".format(kind, *values))

    points, faces = [triple("CARTESIAN_POINT", vertex) for vertex in vertices], []
    for face in PYRAMID_FACES:
        along, across = vertices[face[1:3]] - vertices[face[0]]
        axes = f"{points[face[0]]},{triple('DIRECTION', np.cross(along, across))},{triple('DIRECTION', along)}"
        plane = add("PLANE('',{})".format(add(f"AXIS2_PLACEMENT_3D('',{axes})")))
        loop = add(f"POLY_LOOP('',({','.join(points[corner] for corner in face)}))")
        bound = add(f"FACE_OUTER_BOUND('',{loop},.T.)")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    solid = add("FACETED_BREP('',{})".format(add(f"CLOSED_SHELL('',({','.join(faces)}))")))
    unit = add(f"(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT({prefix},.METRE.))")
    space = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{space})")
    application = add("APPLICATION_CONTEXT('')")
    product = add("PRODUCT('part','part','',({}))".format(add(f"PRODUCT_CONTEXT('',{application},'mechanical')")))
    version = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    context = add(f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')")
    definition = add(f"PRODUCT_DEFINITION('design','',{version},{context})")
    add("SHAPE_DEFINITION_REPRESENTATION({},{})".format(add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})"), shape))
    header = "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    return f"ISO-10303-21;\nHEADER;\n{header}\nENDSEC;\nDATA;\n{''.join(entities)}ENDSEC;\nEND-ISO-10303-21;\n"


@pytest.mark.parametrize(("name", "prefix", "millimetres"), [("a.step", ".MILLI.", 1), ("ä.STP", "$", 1000)])
def test_a_part_keeps_its_axes_and_comes_in_millimetres(tmp_path, name, prefix, millimetres):
    shape = read_shape(write(tmp_path / name, step(PART, prefix)))
    assert shape.up is None
    assert np.array_equal(np.unique((shape.points / millimetres).round(4), axis=0), np.unique(PART, axis=0))


def test_a_crash_of_the_mesher_is_a_refusal(tmp_path, monkeypatch):
    monkeypatch.setattr("pointdg.data.readers.step.CONVERT", "import os; os._exit(139)")
    assert "failed on it (status 139)" in refusal(write(tmp_path / "a.step", step(PART)))


def test_every_face_is_meshed(tmp_path):
    assert area(write(tmp_path / "a.step", step(PYRAMID))) == pytest.approx(PYRAMID_AREA)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (step(PART)[:900], "truncated"),
        (step(PART).replace("PLANE", "\0" * 5, 1), "zero bytes"),
        (step(PART).replace("POLY_LOOP", "UNKNOWN_LOOP", 1), "of its 5 faces"),
        (step(PART).partition("#6=")[0] + "ENDSEC;\nEND-ISO-10303-21;\n", "no surfaces"),
    ],
    ids=["cut", "zeroed", "a face lost", "only points"],
)
def test_a_bad_file_is_refused_without_chatter(tmp_path, capfd, content, cause):
    assert cause in refusal(write(tmp_path / "a.step", content))
    assert capfd.readouterr() == ("", "")
