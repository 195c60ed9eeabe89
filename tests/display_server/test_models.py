"""OpenSceneGraph's formats and pyosg scripts."""

import importlib.util
import re
import socket
import struct
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from freemovr import InputError, Model, PyosgModel
from support.drawing import BLACK, BLUE, EYE_M, GREEN, RED, WHITE, angle_deg, scene_of

UNLIT = "StateSet { GL_LIGHTING OFF }"
OBJ = """mtllib paints.mtl
o floor
v 0 0 -1
v 2 0 -1
v 2 1 -1
v 0 1 -1
usemtl moss
f 1 2 3 4
"""


def ball(x=0, colour="1 1 1"):
    return f"""Geode {{
  {UNLIT}
  num_drawables 1
  ShapeDrawable {{
    Sphere {{
      Center {x} 0 0
      Radius 0.3
    }}
    color {colour} 1
  }}
}}
"""


def moved(name, x, y, z, child):
    return f"""MatrixTransform {{
  name "{name}"
  Matrix {{ 1 0 0 0  0 1 0 0  0 0 1 0  {x} {y} {z} 1 }}
  num_children 1
  {child}
}}
"""


def group(*children):
    return f"Group {{\n num_children {len(children)}\n{''.join(children)}}}\n"


def square(inside="", corners="0 1 2 3"):
    return f"""Geode {{
  num_drawables 1
  Geometry {{
    {inside}
    PrimitiveSets 1 {{ DrawElementsUInt QUADS 4 {{ {corners} }} }}
    VertexArray Vec3Array 4 {{ 0 0 -1  2 0 -1  2 2 -1  0 2 -1 }}
    TexCoordArray 0 Vec2Array 4 {{ 0 0  1 0  1 1  0 1 }}
  }}
}}
"""


def textured(file):
    unit = f'textureUnit 0 {{ GL_TEXTURE_2D ON Texture2D {{ file "{file}" }} }}'
    return square(f"StateSet {{ GL_LIGHTING OFF {unit} }}")


@pytest.fixture
def model(tmp_path):
    def make(content, name="model.osg", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Model(tmp_path / name, **options)

    return make


def test_named_nodes_move_hide_and_return(globe, model):
    pair = model(group(moved("a", 2, 0, 0, ball(0, "1 0 0")), moved("b", 0, 2, 0, ball())))
    scene = scene_of(pair)
    before = globe.show(scene)
    assert (before.at(2, 0, 0), before.at(0, 2, 0)) == (RED, WHITE)
    pair.move_node("a", (0, -3, 1), scale=2)
    pair.move_node("b", visible=False)
    view = globe.show(scene)
    mean, diameter_deg = view.blob()
    offset_m = (0, -3, 1) - EYE_M
    assert angle_deg(mean, offset_m) < 0.2
    expected_deg = 2 * np.degrees(np.arcsin(0.6 / np.linalg.norm(offset_m)))
    assert diameter_deg == pytest.approx(expected_deg, abs=0.3)
    pair.node_changes = {}
    assert np.array_equal(globe.show(scene).frame, before.frame)
    pair.opacity = 0.4
    assert 102 <= globe.show(scene).at(0, 2, 0)[0] <= 164  # one side of the ball, or both
    pair.move_node("bb")
    with pytest.raises(InputError, match=r"no node named 'bb'\. Did you mean 'b'"):
        globe.show(scene)


def named(name, text):
    return text.replace("{", f'{{\n name "{name}"', 1)


@pytest.mark.parametrize(
    "content",
    [
        moved("a", 0, 0, 0, named("a", ball(2))),
        moved("a", 0, 0, 0, moved("a", 0, 0, 0, ball(2))),
        named("a", group(moved("a", 0, 0, 0, named("a", ball(2))))),
        named("a", group(named("a", ball(2)))),
    ],
    ids=["mesh", "transform", "three", "groups"],
)
def test_a_name_that_a_child_shares_turns_it_once(globe, model, content):
    arm = model(content)
    arm.move_node("a", orientation_xyzw=(0, 0, np.sin(np.pi / 12), np.cos(np.pi / 12)))
    assert angle_deg(globe.look(arm).blob()[0], (3**0.5, 1, 0) - EYE_M) < 0.3


def test_of_two_transforms_with_one_name_the_last_moves(globe, model):
    pair = model(group(moved("a", 2, 0, 0, ball(0, "1 0 0")), moved("a", 0, 2, 0, ball())))
    pair.move_node("a", (-2, 0, 0))
    view = globe.look(pair)
    assert (view.at(2, 0, 0), view.at(0, 2, 0), view.at(-2, 0, 0)) == (RED, BLACK, WHITE)


def paint(mode="OFF", diffuse="0.6 0.2 0.2", rest=""):
    colours = f"ambientColor 0 0.4 0 1 diffuseColor {diffuse} 1 emissionColor 0 0 0.8 1"
    return f"StateSet {{ GL_LIGHTING OFF Material {{ ColorMode {mode} {colours} }} {rest} }}"


def under(state, *children):
    return group(*children).replace("{", f"{{\n {state}", 1)


def coloured(text):
    colours = "ColorBinding OVERALL ColorArray Vec4Array 1 { 0 1 0 1 }"
    return text.replace("TexCoordArray", f"{colours} TexCoordArray")


HALF_GREEN = 'textureUnit 0 { GL_TEXTURE_2D ON Texture2D { file "t.png" } }'
PAINT, SHARED = (153, 51, 51), square().replace("{", "{ UniqueID S", 1)
UNLIT_MATERIALS = {
    "own": (square(paint()), PAINT),
    "diffuse": (square(paint("DIFFUSE")), PAINT),
    "both": (square(paint("AMBIENT_AND_DIFFUSE")), PAINT),
    "ambient": (square(paint("AMBIENT")), (0, 102, 0)),
    "emission": (square(paint("EMISSION")), (0, 0, 204)),
    "vertex colours": (coloured(square(paint())), GREEN),
    "texture": (square(paint(rest=HALF_GREEN)), (153, 17, 0)),
    "inherited": (under(paint(), group(square())), PAINT),
    "replaced": (under(paint(diffuse="0 0 1"), square(paint())), PAINT),
    "shared": (
        group(
            under(paint(diffuse="0 0 1"), moved("m", -3, 0, 0, SHARED)), under(paint(), "Use S\n")
        ),
        PAINT,
    ),
}
"""With the colours that OpenSceneGraph 3.6's own viewer draws."""


@pytest.mark.parametrize("case", UNLIT_MATERIALS)
def test_an_unlit_mesh_has_the_colour_that_openscenegraph_gives_it(globe, model, tmp_path, case):
    Image.new("RGB", (2, 2), (255, 85, 0)).save(tmp_path / "t.png")
    content, colour = UNLIT_MATERIALS[case]
    assert globe.look(model(content)).at(1, 1, -1) == colour


def test_a_mesh_owes_no_colour_to_its_neighbours(globe, model):
    painted = under(paint(), coloured(moved("m", -3, 0, 0, square())), square())
    view = globe.look(model(group(painted, moved("n", 0, -3, 0, square(UNLIT)))))
    assert (view.at(-2, 1, -1), view.at(1, 1, -1), view.at(1, -2, -1)) == (GREEN, PAINT, WHITE)


OVERRIDDEN_OSGT = """#Ascii Scene
#Version 92
#Generator test 1

osg::Group {
  UniqueID 1
  StateSet TRUE {
    osg::StateSet {
      UniqueID 2
      ModeList 1 { GL_LIGHTING OFF|OVERRIDE }
      AttributeList 1 {
        osg::Material { UniqueID 3 Diffuse TRUE Front 0.6 0.2 0.2 1 Back 0 1 0 1 }
        Value ON|OVERRIDE
      }
    }
  }
  Children 1 {
    osg::ProxyNode { UniqueID 4 FileNames 1 { "inner.osg" } }
  }
}
"""


def test_a_material_that_overrides_wins_over_a_meshs_own(globe, model):
    model(square(paint(diffuse="0 0 1").replace("OFF", "ON", 1)), "inner.osg")
    assert globe.look(model(OVERRIDDEN_OSGT, "outer.osgt")).at(1, 1, -1) == PAINT


ANIMATED_OSGT = """#Ascii Scene
#Version 92
#Generator test 1

osg::Group {
  UniqueID 1
  UpdateCallback TRUE {
    osgAnimation::BasicAnimationManager {
      UniqueID 2
      Animations 1 {
        osgAnimation::Animation {
          UniqueID 3
          Name "rise"
          Channels 1 {
            Type Vec3LinearChannel {
              Name translate
              TargetName "lift"
              KeyFrameContainer TRUE 2 {
                0 2 0 0
                4 2 0 2
              }
            }
          }
        }
      }
    }
  }
  Children 1 {
    osg::MatrixTransform {
      UniqueID 4
      Name "lift"
      UpdateCallback TRUE {
        osgAnimation::UpdateMatrixTransform {
          UniqueID 5
          Name "lift"
          StackedTransforms 1 {
            osgAnimation::StackedTranslateElement {
              UniqueID 6
              Name "translate"
              Translate 0 2 0
            }
          }
        }
      }
      Children 1 {
        osg::Geode {
          UniqueID 7
          Drawables 1 {
            osg::Geometry {
              UniqueID 8
              PrimitiveSetList 1 {
                DrawArrays GL_TRIANGLES 0 3
              }
              VertexData {
                Array TRUE ArrayID 1 Vec3fArray 3 {
                  0.3 -0.3 -0.2
                  -0.3 0.3 -0.2
                  0 0 0.3
                }
                Indices FALSE
                Binding BIND_PER_VERTEX
                Normalize 0
              }
            }
          }
        }
      }
    }
  }
}
"""


def test_an_animation_can_be_shown_at_any_time_in_any_order(globe, model):
    lift = model(ANIMATED_OSGT, "lift.osgt")
    scene = scene_of(lift)
    places = (2, 0, 0.5), (2, 0, 1.5), (2, 0, 2), (0, 2, 0)
    for time_s, loop, shown in (3, 1, 1), (1, 1, 0), (None, 1, 3), (9, 1, 0), (9, 0, 2):
        lift.animate("rise", time_s, loop)
        view = globe.show(scene)
        assert [view.at(*place) == WHITE for place in places] == [n == shown for n in range(4)]


def test_an_animation_path_follows_the_elapsed_time(globe, model):
    points = "0  2 0 0  0 0 0 1  1 1 1    4  2 4 0  0 0 0 1  1 1 1"
    path = f"AnimationPath {{ LoopMode LOOP ControlPoints {{ {points} }} }}"
    callback = f"UpdateCallbacks {{ AnimationPathCallback {{ {path} }} }}"
    scene = scene_of(model(f"MatrixTransform {{ {callback} num_children 1 {ball()} }}"))
    for elapsed_s, y_m in (3, 3), (1, 1), (6, 2):
        assert (
            angle_deg(globe.show(scene, elapsed_s=elapsed_s).blob()[0], (2, y_m, 0) - EYE_M) < 0.3
        )


def test_a_texture_is_found_beside_the_model_despite_its_authors_path(globe, model, tmp_path):
    Image.fromarray(np.array([[RED] * 9] * 9, np.uint8)).save(tmp_path / "wall.png")
    assert globe.look(model(textured("/home/someone/wall.png"))).at(1, 1, -1) == RED
    assert globe.renderer.shot.stage.files == [tmp_path / "model.osg", tmp_path / "wall.png"]
    globe.look(model(textured("absent.png")))
    assert "'absent.png' is missing" in globe.renderer.warnings[0]


def test_an_obj_has_z_up_its_own_colour_and_named_parts(globe, model, tmp_path):
    (tmp_path / "paints.mtl").write_text("newmtl moss\nKd 0 1 0\n")
    floor = model(OBJ.replace("\n", "\r\n").encode("utf-16"), "Étage 1.OBJ")
    scene = scene_of(floor)
    view = globe.show(scene)
    assert (view.at(1.8, 0.8, -1), view.at(0.8, 1.3, -1)) == (GREEN, BLACK)
    assert tmp_path / "paints.mtl" in globe.renderer.shot.stage.files
    floor.move_node("floor", visible=False)
    assert not globe.show(scene).frame.any()
    assert globe.look(model(OBJ, "y.obj", up="y")).at(1.8, 1, 0.8) == GREEN


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_text_is_read_as_windows_saves_it(globe, model, encoding):
    saved = model(moved("côté", 2, 0, 0, ball()).replace("\n", "\r\n").encode(encoding), "A b.OSG")
    saved.move_node("côté", (0, 2, 0))
    assert globe.look(saved).at(0, 2, 0) == WHITE


def test_a_models_camera_and_clearing_do_not_touch_the_frame(globe, model):
    camera = f"Camera {{ renderOrder PRE_RENDER num_children 1 {ball(-2)} }}\n"
    clearing = "ClearNode { requiresClear TRUE clearColor 1 0 0 1 }\n"
    view = globe.look(model(group(camera, clearing, ball(2))), background="blue")
    assert (view.at(2, 0, 0), view.at(-2, 0, 0)) == (WHITE, BLUE)
    assert "cameras" in globe.renderer.warnings[0]


CUT_PLY = (
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
    "property float z\nelement face 2\nproperty list uchar int vertex_indices\nend_header\n"
    "0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"
)


def doubling(levels):
    text = "Group { UniqueID level0 }"
    for level in range(levels):
        text = f"Group {{ UniqueID level{level + 1} num_children 2 {text} Use level{level} }}"
    return text


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.osg", "", "empty"),
        ("a.osg", ball()[:-30], "cut short"),
        ("a.osgt", ANIMATED_OSGT[:900], "cut short"),
        ("a.osg", "frame,x,y\n1,2,3\n", "no whole model"),
        ("a.osg", ball("nan"), "line 6: a number is not finite"),
        ("a.osg", square(corners="0 1 2 9"), "absent vertex"),
        ("a.osg", square("NormalBinding PER_VERTEX NormalArray Vec3Array 1 { 0 0 1 }"), "too few"),
        ("a.osg", "Group {" * 300 + "}" * 300, "nested over 200"),
        ("a.osg", doubling(40), "a million parts"),
        ("a.osg", 'ProxyNode { FileNameList 1 { "a.osg" } num_children 0 }', "without end"),
        ("a.osg", square().replace("Vec3Array 4", "Vec3Array 2000000000"), "damaged"),
        ("a.obj", OBJ.replace("3 4\n", "3 5\n"), "absent vertex"),
        ("a.obj", OBJ.replace("2 1 -1", "2,5 1 -1"), "decimal points"),
        ("a.obj", "<html></html>", "no vertices"),
        ("a.stl", bytes(80) + struct.pack("<I", 50) + bytes(75), "cut short"),
        ("a.ply", CUT_PLY, "no whole model"),
        ("a.osgb", bytes(range(256)), "a.osgb"),
        ("a.blend", "BLENDER", "not a model"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_refused_and_drawing_goes_on(globe, model, name, content, message):
    with pytest.raises(InputError, match=message):
        globe.look(model(content, name))
    assert globe.look(background="green").at(1, 0, 0) == GREEN


@pytest.mark.parametrize("tries", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_a_file_damaged_at_random_is_drawn_or_refused(globe, model, tries):
    rng = np.random.default_rng(0)
    samples = [(".osg", group(moved("a", 1, 0, 0, ball()), square())), (".osgt", ANIMATED_OSGT)]
    for attempt in range(tries):
        suffix, text = samples[attempt % 2]
        words = re.split(r"(\s+)", text)
        for index in rng.choice([n for n, word in enumerate(words) if word.isalnum()], 2):
            words[index] = rng.choice(["", "0", "-1", "7", "100000", "1e38", "TRUE", "FALSE"])
        with suppress(InputError):
            globe.look(model("".join(words), f"a{suffix}"))
    assert globe.look(model(ball(2))).at(2, 0, 0) == WHITE


def test_no_model_makes_the_engine_open_an_address(globe, model):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        buffers = f'"buffers": [{{"uri": "{address}/a.bin", "byteLength": 36}}]'
        for name, text in (
            ("a.osg", textured(f"{address}/a.png")),
            ("a.osg", f'ProxyNode {{ FileNameList 1 {{ "{address}/a.osg" }} num_children 0 }}'),
            ("a.obj", OBJ.replace("paints.mtl", f"{address}/a.mtl")),
            (
                "a.gltf",
                f"""{{"asset": {{"version": "2.0"}}, {buffers},
                "bufferViews": [{{"buffer": 0, "byteLength": 36}}],
                "accessors": [{{"bufferView": 0, "count": 3, "type": "VEC3",
                                "componentType": 5126}}],
                "meshes": [{{"primitives": [{{"attributes": {{"POSITION": 0}}}}]}}],
                "nodes": [{{"mesh": 0}}], "scenes": [{{"nodes": [0]}}]}}""",
            ),
        ):
            with pytest.raises(InputError, match="never fetched"):
                globe.look(model(text, name))
        with pytest.raises(InputError, match="never fetched"):
            Model(f"{address}/a.osg")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_originals_models_load(globe, shared):
    for path in sorted((shared / "data/freemovr_engine/data").glob("*.osg")):
        assert globe.show(scene_of(Model(path)), (0.6, -0.5, 0.5)).frame.any(), path


needs_pyosg = pytest.mark.skipif(
    not importlib.util.find_spec("OpenSceneGraph"), reason="needs the pyosg extra"
)


@needs_pyosg
def test_a_pyosg_script_builds_a_scene_with_named_nodes(globe, tmp_path):
    (script := tmp_path / "my scene.py").write_text(
        "from OpenSceneGraph import osg\n"
        "def build():\n"
        "    ball = osg.ShapeDrawable(osg.Sphere(osg.Vec3(2, 0, 1), 0.3))\n"
        "    return osg.Geode(name='ball', drawables=(ball,))\n"
    )
    made = PyosgModel(script)
    scene = scene_of(made)
    assert angle_deg(globe.show(scene).blob()[0], (2, 0, 1) - EYE_M) < 0.2
    assert globe.renderer.shot.stage.files == [script]
    made.move_node("ball", (-2, 2, 0))
    assert globe.show(scene).at(0, 2, 1) == WHITE
    with pytest.raises(InputError, match="not a model"):  # so a World's parameter runs no code
        Model(script)


@needs_pyosg
@pytest.mark.parametrize(
    "code, message",
    [("def build():\n    1 / 0\n", "line 2: ZeroDivisionError"), ("", "no function `build")],
)
def test_a_pyosg_scripts_mistake_is_reported(globe, tmp_path, code, message):
    (script := tmp_path / "scene.py").write_text(code + "# a scene\n")
    with pytest.raises(InputError, match=message):
        globe.look(PyosgModel(script))
