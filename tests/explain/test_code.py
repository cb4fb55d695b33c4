"""The code view: what each frame says, and where it leads."""

from microbp import Value, steps, watch


def fading():
    w, h = Value(0.5, role="weight"), Value(3.0, label="start")
    with watch():
        for t in range(4):
            s = w * h
            h = s + t
        J = h * h
    return J


def text(frame):
    return "\n".join([frame.title, *map(str, frame.lines)])


def test_it_goes_backward_through_the_lines():
    frames = steps(fading(), view="code").frames()
    _, last, h, s, loop, leaves = map(text, frames)
    assert "J = h * h" in last and "Sends 8.875 to h" in last  # h ends at 4.4375
    assert "|∂J/∂h| = 10.23" in h  # 8.875 × |(1, ½, ¼, ⅛)|
    assert "to h (3 nodes of line 11), in earlier repeats of the loop on line 9" in s
    assert "Sends 0.5547 to start" in s and "∂J/∂start = 0.5547" in leaves
    bars = [line.note for line in frames[4].lines if line.kind == "bar"]
    assert [bar.split()[-1] for bar in bars] == ["1.109", "2.219", "4.438", "8.875"]
    assert bars[0].count("█") < bars[3].count("█") and "for t in range(4)" in loop


def test_a_frame_opens_into_repeats_and_then_nodes():
    repeats = steps(fading(), view="code").frames()[3].inside()
    assert [frame.title for frame in repeats] == ["t = 3", "t = 2", "t = 1", "t = 0"]
    assert "∂J/∂s = 4.438" in text(repeats[1])
    (node,) = repeats[1].inside()
    assert node.inside is None and node.nodes == repeats[1].nodes


def test_a_result_that_its_own_repeat_also_uses_gets_only_a_part_from_outside():
    h, J = Value(1), 0
    with watch():
        for _ in range(2):
            h = h * 2
            J = J + h
    first = steps(J, view="code").frames()[3].inside()[-1]
    assert "∂J/∂h = 2  (only the part that arrives from repeat 2)" in text(first)


def test_it_ends_with_the_update_and_can_be_exported():
    lesson = steps(fading(), view="code", lr=0.01)
    assert lesson.frames()[-1].phase == "update"
    assert r"J = h \* h" in lesson.markdown() and "J = h * h" in lesson.latex()


def test_without_lines_it_says_how_to_get_them(command):
    assert "with watch():" in command("step x*x x=1 --view code")
