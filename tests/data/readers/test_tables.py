import re

import numpy as np
import pytest

from pointdg.data.readers import read_cloud, text
from tests.data.readers.files import FAR, NORMALS, POINTS, refusal, rows, write

TABLES = {
    "spaces": rows("  {}   {} {} "),
    "colours": rows("{} {} {} 255 0 12"),
    "count line": "40\n" + rows("{} {} {} -1200 1 2 3"),
    "two scans": "10\n" + rows("{} {} {}", POINTS[:10]) + "30\n" + rows("{} {} {}", POINTS[10:]),
    "title and CRLF": ("Scan 3 of 7, room 12\n\nx,y,z\n" + rows("{}, {}, {}")).replace("\n", "\r\n"),
    "decimal commas": "X;Y;Z\n" + rows("{};{};{}").replace(".", ",") + ";;\n",
    "decimal commas and spaces": rows("{} {} {}").replace(".", ","),
    "quoted": rows('"{}","{}","{}"').replace(".", ","),
    "reordered": "id,nx,Z (m),X (m),Y (m)\n" + rows("7,0.5,{2},{0},{1}"),
    "commented header": "# r z y x\n" + rows("1 {2} {1} {0}"),
    "CloudCompare": "//X Y Z R G B\n40\n" + rows("{} {} {} 1 2 3"),
    "index": ",0,1,2\n" + rows("{i},{},{},{}"),
    "numbered rows": rows("{i},{},{},{}"),
    "named rows": rows("P{i},{},{},{},wall"),
    "holes": "x,y,z,i\nnan,nan,nan,0\n,,,0\n" + rows("{},{},{},1"),
    "hole last": rows("{},{},{},1") + ",,,1\n",
    "hole first": ",1,2,3,4\n" + rows("{},{},{},3,4"),
    "empty column": rows("{},,{},{}"),
    "trailing tabs": rows("{}\t{}\t{}\t").rstrip(),
    "UTF-16": ("x\ty\tz\n" + rows("{}\t{}\t{}")).encode("utf-16"),
    "BOM": rows("{},{},{}").encode("utf-8-sig"),
    "Windows-1252": ("x;y;z;Intensität\n" + rows("{};{};{};1")).encode("cp1252"),
    "title of three words": "My first scan\n" + rows("{} {} {}"),
    "title of four words": "Big red office chair\n" + rows("{} {} {} 0.5"),
    "numbered axes": "t1,x1,y1,z1\n" + rows("{time},{},{},{}"),
    "comment as wide as a row": "# Exported by the scanner\n" + rows("{} {} {} 0.5"),
    "comment about the axes": "# coordinates of the points x y z\n" + rows("{} {} {}"),
    "comments between rows": rows("{} {} {}", POINTS[:9]) + "# 1 2 3\n\n// a\n" + rows("{} {} {}", POINTS[9:]),
    "row of units": "t,x,y,z\ns,m,m,m\n" + rows("{time},{},{},{}"),
    "VeloView": '"azimuth","Points_m_XYZ:0","Points_m_XYZ:1","Points_m_XYZ:2"\n' + rows("{time},{},{},{}"),
    "ParaView": '"Normals:0","Points:0","Points:1","Points:2"\n' + rows("0.5,{},{},{}"),
    "prefixes": "timestamp,vx,vy,vz,px,py,pz\n" + rows("{time},1,2,3,{},{},{}"),
    "long prefixes": "time,location_x,location_y,location_z\n" + rows("{time},{},{},{}"),
    "glued units": "Intensity,Xmm,Ymm,Zmm\n" + rows("7,{},{},{}"),
    "suffixes": "x normal,X Coordinate,Y Coordinate,Z Coordinate\n" + rows("0.5,{},{},{}"),
    "survey": "Point,Northing,Easting,Elevation,Code\n" + rows("{i},{1},{0},{2},wall"),
    "spaces in names before": "Scan Row Scan Col X Y Z\n" + rows("{row} {col} {} {} {}"),
    "spaces in names after": "X Y Z Scalar field\n" + rows("{} {} {} 0.5"),
    "spaces in names around": "Point ID X Y Z Scalar\n" + rows("{i} {} {} {} 0.5"),
    "spaced units": "t [s] X [m] Y [m] Z [m]\n" + rows("{time} {} {} {}"),
    "R's row names": '"x","y","z"\n' + rows('"{shuffled}0",{},{},{}'),
    "R's row names, unquoted": "x y z\n" + rows("{i} {} {} {}"),
    "R's placeholders": '"","V1","V2","V3"\n' + rows('"{i}0",{},{},{}'),
    "unnamed last column": "x,y,z\n" + rows("{},{},{},0.5"),
    "placeholders": "Var1,Var2,Var3\n" + rows("{},{},{}"),
    "sampled pandas index": ";0;1;2\n" + rows("{shuffled}0;{};{};{}"),
    "pandas without an index": "0,1,2\n" + rows("{},{},{}"),
    "shuffled numbers": rows("{shuffled} {} {} {}"),
    "row and column": rows("{row} {col} {} {} {} 10 20 30"),
    "column and row": rows("{col} {row} {} {} {}"),
    "dates": rows("2024-01-02T10:00:00,{},{},{}"),
    "a point a column": "\n".join(" ".join(map(str, axis)) for axis in POINTS.T),
    "labelled summaries": "name,x,y,z\n" + rows("P{i},{},{},{}") + "\nTotal,2,4,6\nMean:,0,0,0\n",
    "summary word on every row": rows("max,{},{},{}"),
    "#N/A first": "x,y,z\n#N/A,1,1\n" + rows("{},{},{}"),
    "error beside the coordinates": "ratio,x,y,z\n" + rows("#DIV/0!,{},{},{}"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", TABLES)
def test_tables_as_people_save_them(tmp_path, form):
    points = read_cloud(write(tmp_path / "cloud.CSV", TABLES[form]))
    assert np.array_equal(points[np.isfinite(points).all(axis=1)], POINTS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("Scanned on Monday\n", "no rows"),
        (rows("{} {} {}") + "1.5 2", "line 41.*truncated"),
        (rows("{} {} {} 1 2 3") + "1.5 2 3 1", "line 41.*truncated"),
        ("50\n" + rows("{} {} {}"), "declares 50 points but holds 40"),
        (rows("{},{},{}") + "1,2,3 m\n", "line 41: '3 m'"),
        (rows("{i},{},{},{}") + "40,1,2,3 m\n", "line 41: '3 m'"),
        ("1.5,2.5,oops\n" + rows("{},{},{}"), "line 1"),
        ("x,y,z\n#DIV/0!,1,1\n" + rows("{},{},{}"), "line 2: '#DIV/0!'"),
        ("x,y,z\n" + rows("{},{},{}") + "#VALUE!,1,1\n", "line 42: '#VALUE!'"),
        ("x,y,z\n" + rows("{},{},{}").replace(".", ","), "decimal marks"),
        ("1,200;5;7\n900;2,400;3\n", "decimals or thousands"),
        ("1,200;5.5;7\n900;2;3\n", "both"),
        ("lat,lon,height\n" + rows("{},{},{}"), "projected"),
        ("X,Y,Z\n" + rows("{},{},{}", POINTS * [1e-5, 1e-5, 1] + [9, 45, 100]), "degrees"),
        ("# t x y z in mm\n" + rows("0.{shuffled} {} {} {}"), "6 words but its rows have 4"),
        ("x,y,intensity\n" + rows("{},{},{}"), "only two"),
        ("4\n10\n" + "0 0 1\n" * 4 + "0 0 0 1\n" * 4 + rows("{} {} {} 0.5"), "PTX"),
    ],
    ids=lambda value: value[:16],
)
def test_bad_text_is_refused_with_its_cause(tmp_path, content, cause):
    assert re.search(cause, refusal(write(tmp_path / "a.txt", content)))


AMBIGUOUS = {
    "unknown names": ("time,ax,ay,az\n" + rows("{time},{},{},{}"), "ax,ay,az"),
    "three unknown names": ("range,azimuth,tilt\n" + rows("{},{},{}"), "range,azimuth,tilt"),
    "commented unknown names": ("# r theta phi\n" + rows("{} {} {}"), "r,theta,phi"),
    "spaced unknown names": ("Zeit Xwert Ywert Zwert\n" + rows("{time} {} {} {}"), "Xwert,Ywert,Zwert"),
    "names that need quotes": ("t;Achse X;Achse Y;Achse Z\n" + rows("{time};{};{};{}"), "2,3,4"),
    "two sets of axes": (
        "x_world,y_world,z_world,x_local,y_local,z_local\n" + rows("{},{},{},1,2,3"),
        "x_world,y_world,z_world",
    ),
    "spaced names above commas": ("t ax ay az\n" + rows("0.{shuffled},{},{},{}"), "ax,ay,az"),
    "time": (rows("{time} {} {} {}"), "2,3,4"),
    "time, then colours": (rows("{time} {} {} {} 1 2 3"), "2,3,4"),
    "unordered clock": (rows("17000000{shuffled:02}.5 {} {} {}"), "2,3,4"),
    "numbers with gaps": (rows("{i}0,{},{},{}"), "2,3,4"),
    "scan number": (rows("3,{},{},{}"), "2,3,4"),
    "laser number": (rows("{col},{},{},{}"), "2,3,4"),
    "number and time": (rows("{i},{time},{},{},{}"), "3,4,5"),
    "colours first": (rows("{col} 20 {shuffled} {} {} {}"), "4,5,6"),
}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_a_refusal_ends_with_the_columns_that_read_the_file(tmp_path, form):
    content, columns = AMBIGUOUS[form]
    path = write(tmp_path / "a.txt", content)
    assert refusal(path).endswith(f"data.columns=[{columns}] or --columns {columns}")
    assert np.array_equal(read_cloud(path, columns=columns.split(",")), POINTS)


def test_given_columns_overrule_the_header(tmp_path):
    path = write(tmp_path / "a.csv", "x,y,z,A (m),B (m),C (m)\n" + rows("1,2,3,{2},{1},{0}"))
    for columns in (["C (m)", "B (m)", "A (m)"], ["c", "b", "a"], [6, 5, 4], ["6", "5", "4"]):
        assert np.array_equal(read_cloud(path, columns=columns), POINTS)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (["x", "y", "w"], "no columns ['x', 'y', 'w']. Its header has ['x', 'y', 'z']"),
        ([1, 2, 4], "no column 4"),
        ([0, 1, 2], "counted from 1"),
        ([1, 1, 2], "three different"),
        (["x", "y"], "three different"),
        (["x", 2, 3], "three different"),
    ],
)
def test_columns_that_are_not_there_are_refused(tmp_path, columns, cause):
    assert cause in refusal(write(tmp_path / "a.csv", "x,y,z\n" + rows("{},{},{}")), columns)


def test_a_total_is_dropped_in_any_language(tmp_path):
    content = rows("P{i};{};{};{}", FAR) + "Yhteensä;{};{};{}\n".format(*FAR.sum(axis=0))
    assert np.array_equal(read_cloud(write(tmp_path / "a.csv", content)), FAR)


@pytest.mark.parametrize("seed", range(30))
def test_any_mix_of_forms_reads_the_same_across_blocks(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 500)
    random = np.random.default_rng(seed)
    points = random.uniform(-50, 50, (300, 3)).round(3)
    delimiter, mark = [(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), (" ", ",")][seed % 6]
    order = random.permutation(6)
    holes = 5 + random.choice(290, 3, replace=False)
    lines = [np.array(["x", "y", "z", "label", "nx", "id"])[order]]
    for index, point in enumerate(points):
        cells = ["NA"] * 3 if index in holes else [str(value).replace(".", mark) for value in point]
        lines.append(np.array([*cells, "wall", NORMALS[index % 40, 0], index])[order])
    points[holes] = np.nan
    content = "".join(
        delimiter.join(line) + random.choice(["\n", "\n\n", "\n# note\n"], p=[0.96, 0.02, 0.02]) for line in lines
    )
    assert np.array_equal(read_cloud(write(tmp_path / "a.txt", content)), points, equal_nan=True)
    damaged = write(tmp_path / "b.txt", content + "1\n")
    assert refusal(damaged).startswith(f"line {content.count(chr(10)) + 1} has 1 values")
