import io
from dataclasses import replace

from rich.console import Console

from chatbot.platforms.chat import Button, Post, Thread
from chatbot.platforms.terminal import Terminal

THREAD = Thread("terminal", "here", "", "test")


async def test_what_came_of_a_card_is_said_once_and_progress_adds_only_its_new_line():
    terminal = Terminal(THREAD, Console(file=(screen := io.StringIO())))
    card = Post("Cache it.", title="Phase p0001", buttons=(Button("Approve", "approve 1"),))
    await terminal.post(THREAD, card, "card")
    await terminal.post(THREAD, Post("Run 1\nStep 1"), "run")
    before = len(screen.getvalue())

    await terminal.update(THREAD, "card", replace(card, buttons=(), note="Approved by dana. Filed #1."))
    await terminal.post(THREAD, Post("Filed #1: Cache it"), "filed")
    await terminal.update(THREAD, "run", Post("Run 1\nStep 2"))

    assert screen.getvalue()[before:].split() == ["Filed", "#1:", "Cache", "it", "Step", "2"]


async def test_a_pipe_gets_each_step_of_a_run_and_no_placeholder():
    terminal = Terminal(THREAD, Console(file=(screen := io.StringIO())))
    await terminal.post(THREAD, Post("Looking into it", is_transient=True), "turn")
    for step in (1, 1, 2):
        progress = Post(f"Run 1\nStep {step}", buttons=(Button("Stop", "stop"),), is_transient=True)
        await terminal.update(THREAD, "run", progress)
    assert " ".join(screen.getvalue().split()) == "Run 1 Step 1 Step 2"


async def test_a_pipe_gets_the_markdown_unwrapped_and_no_control_character():
    terminal = Terminal(THREAD, Console(file=(screen := io.StringIO()), width=20))
    text = f"See [`a.py:2`](https://git.example/{'a' * 40}/a.py#L2) and `List<T>`."
    await terminal.post(THREAD, Post(f"{text}\x1b"), "answer")
    assert screen.getvalue() == f"{text}\n\n"


async def test_a_screen_shows_a_long_title_whole_and_every_address_but_a_citations():
    terminal = Terminal(
        THREAD, Console(file=(screen := io.StringIO()), width=40, force_terminal=True, color_system=None)
    )
    title = "Bug: retry() crashes on *args when the reason is a class"
    text = "[`a.py:2`](https://git.example/a.py) takes a List<T>: [#1](https://git.example/_1_)"
    await terminal.post(THREAD, Post(text, title=title), "card")
    shown = " ".join(screen.getvalue().replace("│", "").split())
    assert f"{title} a.py:2 takes a List<T>: #1 (https://git.example/_1_)" in shown

    terminal.prompt = "> "
    await terminal.post(THREAD, Post("[#1](https://git.example/_1_) in [git.example/a](https://git.example/a)"), "more")
    assert screen.getvalue().split()[-4:] == ["#1", "in", "git.example/a", ">"]


async def test_waiting_slices_do_not_take_the_numbers_of_a_plan():
    terminal = Terminal(THREAD, Console(file=io.StringIO()))
    for command in ("waive run:3:1", "approve run:1:1", "waive run:2:1", "approve run:4:1"):
        await terminal.post(THREAD, Post("Well?", buttons=(Button("Go", command),)), command)
    said = [terminal.message(line).text for line in ("1", "2", "w1", "w2", "3")]
    assert said == ["approve run:1:1", "approve run:4:1", "waive run:3:1", "waive run:2:1", "3"]
