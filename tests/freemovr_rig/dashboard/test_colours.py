"""Pink is kept for a blob with no track."""

import colorsys
import re
from importlib.resources import files


def test_no_track_has_a_hue_near_that_of_a_lone_blob():
    script = (files("freemovr_rig") / "data/dashboard/marks.js").read_text()

    def hues_deg(names):
        colours = re.findall(r"#(\w{6})", " ".join(re.findall(rf"const (?:{names}) = .*", script)))
        return [360 * colorsys.rgb_to_hsv(*bytes.fromhex(colour))[0] for colour in colours]

    [pink], tracks = hues_deg("BLOB"), hues_deg("FOCAL|OTHERS|DOUBTFUL")
    assert min(abs((hue - pink + 180) % 360 - 180) for hue in tracks) > 45
