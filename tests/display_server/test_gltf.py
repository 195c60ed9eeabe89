"""glTF: files written by trimesh, and by hand for what trimesh cannot write."""

import base64
import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from freemovr import InputError, Model
from support.drawing import BLACK, BLUE, EYE_M, GREEN, RED, WHITE, angle_deg, scene_of

HALF = np.sqrt(0.5)
SPECK = np.array([(0.2, 0, 0), (-0.2, 0, 0), (0, 0.2, 0), (0, -0.2, 0), (0, 0, 0.2), (0, 0, -0.2)])
SPECK_FACES = [(x, y, z) for x in (0, 1) for y in (2, 3) for z in (4, 5)]


class Document:
    """An octahedron, as mesh 0."""

    def __init__(self):
        self.json = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}]}
        self.primitive = {
            "attributes": {"POSITION": self.array(SPECK)},
            "indices": self.array(np.ravel(SPECK_FACES), "<u2"),
        }
        self.json |= {"meshes": [{"primitives": [self.primitive]}], "nodes": [{"mesh": 0}]}

    def add(self, kind, item):
        self.json.setdefault(kind, []).append(item)
        return len(self.json[kind]) - 1

    def array(self, rows, dtype="<f4"):
        rows = np.array(rows, dtype).reshape(len(rows), -1)
        uri = "data:application/octet-stream;base64," + base64.b64encode(rows).decode()
        buffer = self.add("buffers", {"uri": uri, "byteLength": rows.nbytes})
        accessor = {
            "bufferView": self.add("bufferViews", {"buffer": buffer, "byteLength": rows.nbytes}),
            "componentType": {"<f4": 5126, "<u2": 5123}[dtype],
            "type": {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[rows.shape[1]],
            "count": len(rows),
        }
        return self.add("accessors", accessor)

    def animate(self, node, path, times_s, keys, interpolation="LINEAR"):
        sampler = {"input": self.array(times_s), "output": self.array(keys)}
        channel = {"sampler": 0, "target": {"node": node, "path": path}}
        samplers = [sampler | {"interpolation": interpolation}]
        self.add("animations", {"name": "go", "samplers": samplers, "channels": [channel]})

    def model(self, folder, encoding="utf-8"):
        (folder / "a.gltf").write_text(json.dumps(self.json), encoding)
        return Model(folder / "a.gltf", up="z")


def assert_seen_at(view, point_m):
    assert angle_deg(view.blob()[0], point_m - EYE_M) < 0.4


@pytest.mark.parametrize("suffix", [".glb", ".gltf"])
def test_an_exported_scene_has_y_up_its_texture_upright_and_its_names(globe, tmp_path, suffix):
    picture = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8).repeat(8, 0).repeat(8, 1)
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(picture))
    poster = trimesh.Trimesh(
        [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)],
        [(0, 1, 2), (0, 2, 3)],
        visual=trimesh.visual.TextureVisuals([(0, 0), (1, 0), (1, 1), (0, 1)], material),
    )
    exported = trimesh.Scene()
    ahead = trimesh.transformations.translation_matrix((0, 0, -2))
    exported.add_geometry(poster, node_name="poster", transform=ahead)
    exported.export(tmp_path / f"scene{suffix}")

    model = Model(tmp_path / f"scene{suffix}")
    scene = scene_of(model)
    view = globe.show(scene)
    assert [view.at(x, 2, z) for z in (0.5, -0.5) for x in (-0.5, 0.5)] == [RED, GREEN, BLUE, WHITE]
    assert set(globe.renderer.shot.stage.files) == set(tmp_path.iterdir())
    model.opacity = 0.4
    assert globe.show(scene).at(-0.5, 2, 0.5) == (102, 0, 0)
    model.move_node("poster", visible=False)
    assert globe.show(scene).at(-0.5, 2, 0.5) == BLACK


# The texel at 1.25 and at 1.75 of the way along, of two, by the standard's table of samplers.
WRAPS = {None: (0, 1), 10497: (0, 1), 33071: (1, 1), 33648: (1, 0)}


@pytest.mark.parametrize(("wrap_s", "wrap_t"), [(33071, None), (33648, 33071), (10497, 33648)])
def test_each_axis_of_a_texture_wraps_as_its_sampler_says(globe, tmp_path, wrap_s, wrap_t):
    texels, file = [[RED, GREEN], [BLUE, WHITE]], Document()
    Image.fromarray(np.array(texels, np.uint8)).save(tmp_path / "four.png")
    corners = [(0, 0), (2, 0), (0, 2), (2, 2)]
    file.primitive |= {"indices": file.array([0, 1, 2, 1, 3, 2], "<u2"), "material": 0}
    file.primitive["attributes"] = {
        "POSITION": file.array([(2 * s - 3, 2, 3 - 2 * t) for s, t in corners]),
        "TEXCOORD_0": file.array(corners),
    }
    wraps = {key: mode for key, mode in (("wrapS", wrap_s), ("wrapT", wrap_t)) if mode}
    file.add("samplers", {"magFilter": 9728, **wraps})
    file.add("textures", {"sampler": 0, "source": file.add("images", {"uri": "four.png"})})
    file.add("materials", {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}})
    view = globe.look(file.model(tmp_path))
    seen = [view.at(x, 2, z) for z in (0.5, -0.5) for x in (-0.5, 0.5)]
    assert seen == [texels[row][column] for row in WRAPS[wrap_t] for column in WRAPS[wrap_s]]


def test_a_matrix_that_turns_and_mirrors_carries_its_children(globe, tmp_path):
    file = Document()
    columns = [0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, 1]
    file.json["nodes"] = [
        {"matrix": columns, "children": [1]},
        {"mesh": 0, "translation": [1, 3, 0]},
    ]
    assert_seen_at(globe.look(file.model(tmp_path, "utf-16")), (3, 2, 1))


@pytest.mark.parametrize(
    "interpolation, keys, y_m",
    [
        ("LINEAR", [(2, 0, 0), (2, 2, 0)], 0.5),
        ("STEP", [(2, 0, 0), (2, 2, 0)], 0),
        # y = t³/32 + t/4 - t²/16, so it leaves at 1/4 and reaches y = 2 at a slope of 5/4
        (
            "CUBICSPLINE",
            [(0, 9, 0), (2, 0, 0), (0, 0.25, 0), (0, 1.25, 0), (2, 2, 0), (0, 9, 0)],
            1 / 32 + 1 / 4 - 1 / 16,
        ),
    ],
)
def test_keyframes_are_interpolated(globe, tmp_path, interpolation, keys, y_m):
    file = Document()
    file.json["nodes"][0]["translation"] = [0, 0, 2]
    file.animate(0, "translation", [0, 4], keys, interpolation)
    model = file.model(tmp_path)
    scene = scene_of(model)
    for time_s, loop, place_m in (9, 0, (2, 2, 0)), (5, 1, (2, y_m, 0)), (None, 1, (0, 0, 2)):
        model.animate("go", time_s, loop)
        assert_seen_at(globe.show(scene), place_m)


def test_a_rotation_turns_at_an_even_rate_the_short_way(globe, tmp_path):
    file = Document()
    file.json["nodes"] = [{"children": [1]}, {"mesh": 0, "translation": [2, 0, 0]}]
    turn = -np.array([0, 0, np.sin(np.radians(80)), np.cos(np.radians(80))])
    file.animate(0, "rotation", [0, 4], [(0, 0, 0, 1), turn])
    model = file.model(tmp_path)
    model.animate("go", 1)
    assert_seen_at(globe.look(model), (2 * np.cos(np.radians(40)), 2 * np.sin(np.radians(40)), 0))


def test_a_skin_follows_its_joints_and_a_morph_its_weight(globe, tmp_path):
    file = Document()
    file.primitive["attributes"] |= {
        "JOINTS_0": file.array([(0, 1, 0, 0)] * 6, "<u2"),
        "WEIGHTS_0": file.array([(0.25, 0.75, 0, 0)] * 6),
    }
    file.primitive["targets"] = [{"POSITION": file.array([(4, 0, 0)] * 6)}]
    unbind = np.eye(4)
    unbind[3, 0] = -1  # stored column by column
    file.add("skins", {"joints": [1, 2], "inverseBindMatrices": file.array([np.eye(4), unbind])})
    file.json["nodes"] = [
        {"mesh": 0, "skin": 0, "translation": [0, 0, 9], "weights": [0.5]},
        {"children": [2]},
        {"name": "elbow", "translation": [1, 0, 0]},
    ]
    file.json["scenes"][0]["nodes"] = [0, 1]
    file.animate(0, "weights", [0, 1], [0, 1])
    model = file.model(tmp_path)
    scene = scene_of(model)
    assert_seen_at(globe.show(scene), (2, 0, 0))
    model.animate("go", 0.75)
    model.move_node("elbow", (1, 0, 0), (0, 0, HALF, HALF))
    assert_seen_at(globe.show(scene), 0.25 * np.array((3, 0, 0)) + 0.75 * np.array((1, 2, 0)))


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda j: j["asset"].update(version="1.0"), "version 2"),
        (lambda j: j.pop("asset"), "lacks 'asset'"),
        (lambda j: j.update(extensionsRequired=["KHR_draco_mesh_compression"]), "compression"),
        (lambda j: j["nodes"][0].update(children=[0]), "used twice"),
        (lambda j: j["nodes"][0].update(mesh=-1), "no item -1"),
        (lambda j: j["nodes"][0].update(translation=[0, np.nan, 0]), "finite"),
        (lambda j: j["accessors"][0].update(count=10**12), "rows"),
        (lambda j: j["accessors"][0].update(count=7), "not valid glTF"),
        (lambda j: j["accessors"][0].update(count=5), "from 0 to 4"),
        (lambda j: j["bufferViews"][0].update(byteLength=99), "cut short"),
        (lambda j: j["buffers"][0].update(uri="absent.bin"), "'absent.bin' is missing"),
    ],
)
def test_a_bad_file_is_refused_by_name(globe, tmp_path, damage, message):
    file = Document()
    damage(file.json)
    with pytest.raises(InputError, match=f"a.gltf: .*{message}"):
        globe.look(file.model(tmp_path))


def test_a_glb_that_is_cut_short_is_refused(globe, tmp_path):
    whole = trimesh.creation.box().export(file_type="glb")
    for size in 0, 6, 100, len(whole) - 4:
        (tmp_path / "a.glb").write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"a\.glb"):
            globe.look(Model(tmp_path / "a.glb"))


def test_a_name_that_a_child_shares_moves_it_once(globe, tmp_path):
    file = Document()
    file.json["nodes"] = [{"name": "a", "children": [1]}, {"name": "a", "mesh": 0}]
    file.json["nodes"][1]["translation"] = [2, 0, 0]
    model = file.model(tmp_path)
    model.move_node("a", (0, 1, 0))
    assert_seen_at(globe.look(model), np.array((2, 1, 0)))
