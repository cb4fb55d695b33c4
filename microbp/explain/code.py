"""The code view: backward through the user's lines, as a debugger goes forward through them."""

from collections.abc import Iterator
from functools import partial
from math import ceil

from microbp.explain.formulas import Form, Line, Number, Word, call, equation, note
from microbp.explain.frames import Frame
from microbp.explain.nodes import node_frame, update_frames
from microbp.explain.writing import Writer
from microbp.graph import MEASURE, Node, Outline, Part, Series, Site, Transfer, Update, norm
from microbp.support.text import counted, figure, listing

MAX_BARS, MAX_SENT = 16, 12  # rows in one frame, unless every one is asked for
BAR_WIDTH = 30  # characters


def code_view(write: Writer, update: Update | None, every: bool) -> list[Frame]:
    """An opening, a frame for each of the outline's steps, last first, and then the leaves."""
    frames = _Frames(write, write.graph.outline, every)
    closing = [*frames.leaves(), *update_frames(write, update, every)]
    return [frames.opening(), *frames.backward(), *closing]


class _Frames:
    def __init__(self, write: Writer, outline: Outline, every: bool) -> None:
        self.write, self.outline, self.every, self.graph = write, outline, every, write.graph

    def opening(self) -> Frame:
        output, parts = self.graph.output, self.outline.parts
        lines = [
            Line("forward", equation(self.write.name(output), self._number(output.value))),
            note(
                f"{counted(len(self.graph.nodes), 'node')}, in {counted(len(parts), 'part')} of "
                "the code. Each step takes a line with all its runs, and can be stepped into."
            ),
            note(MEASURE),
        ]
        return Frame("problem", "Backward through the code", [*lines, *self.write.warnings])

    def leaves(self) -> Iterator[Frame]:
        if sources := self.outline.sources:
            lines = [
                self._gradient(self._title(p), p, self.outline.leaves_counted(p)) for p in sources
            ]
            nodes = [leaf for part in sources for leaf in part.nodes]
            yield Frame("backward", "What has reached the leaves", lines, nodes)

    def backward(self) -> list[Frame]:
        return [self._frame(part) for part in reversed(self.outline.steps)]

    def _frame(self, part: Part) -> Frame:
        if part.kind == "node":
            node = part.nodes[0]
            if node.op is not None:
                return node_frame(self.write, node, self.every)
            lines = [Line("forward", self.write.forward(node)), self._gradient("", part, "a leaf")]
            return Frame("backward", self._title(part), lines, [node])
        lines = [note(self._extent(part))]
        if part.kind == "repeat" and part.site:
            lines.insert(0, Line("source", None, f"{part.where}: {part.site.text}"))
        if part.kind != "loop":
            lines += [*self._arrival(part), *self._sent(part)]
        lines += self._repeats(part)
        title = f"{part.where}: {part.title}" if part.site and part.kind != "repeat" else part.title
        title += f"  ({part.layer})" if part.layer else ""
        return Frame("backward", title, lines, part.nodes, partial(self._inside, part))

    def _inside(self, part: Part) -> list[Frame]:
        return _Frames(self.write, self.outline.inside(part), self.every).backward()

    def _number(self, x: float) -> Number:
        return Number(x, self.write.digits)

    def _title(self, part: Part) -> str:
        named = len(part.nodes) == 1 and not part.title
        return self.write.words.name(part.nodes[0]) if named else part.title or "unnamed leaves"

    def _place(self, part: Part) -> str:
        if part.site is None or part.kind == "repeat":
            return self._title(part)
        if part.kind == "call":
            return f"the call {part.title}"
        return self.outline.line(part.site) + (f" ({part.layer})" if part.layer else "")

    def _loop_name(self, site: Site) -> str:
        if site.kind == "call":
            return f"calls of {site.text}"
        return f"repeats of the loop on {self.outline.line(site)}"

    def _extent(self, part: Part) -> str:
        text = counted(len(part.nodes), "node")
        if len(part.runs) > 1:
            text += f" in {len(part.runs):,} {'repeats' if part.kind == 'loop' else 'runs'}"
        stack = part.scope.stack()[:-1] if part.scope else []
        functions = [scope.site.function for scope in stack if scope.site.function]
        return f"{text}, in {' → '.join(functions[-3:])}." if functions else f"{text}."

    def _gradient(
        self, name: str, part: Part, remark: str, nodes: list[Node] | None = None
    ) -> Line:
        """A single node's gradient keeps its sign."""
        arrived = self.outline.arrived(part)
        nodes = list(arrived) if nodes is None else nodes
        if (size := norm([arrived[node] for node in nodes])) is None:
            return note(
                f"No gradient reaches {name or 'it'}: every way leads through a closed gate."
            )
        word = (
            Word(name) if name else self.write.name(nodes[0]) if len(nodes) == 1 else Word("result")
        )
        slope = Form("d", self.write.name(self.graph.output), word)
        if len(nodes) == 1:
            return Line("gradient", equation(slope, self._number(arrived[nodes[0]] or 0.0)), remark)
        return Line("gradient", equation(call("abs", slope), self._number(size)), remark)

    def _arrival(self, part: Part) -> Iterator[Line]:
        results: dict[str, list[Node]] = {}
        for node in (arrived := self.outline.arrived(part)):
            results.setdefault(self.outline.variable(node, part), []).append(node)
        for nodes in results.values():
            remark = "the pass starts here"
            if senders := self.outline.senders(nodes):
                places = listing(list(dict.fromkeys(map(self._place, senders))), 4)
                at = f" at {len(nodes):,} nodes," if len(nodes) > 1 else ""
                remark = f"arrives{at} from {places}"
                if any(repr(arrived[node]) != repr(node.grad) for node in nodes):
                    remark = f"only the part that {remark}"
            name = self.outline.variable(nodes[0], part, indexed=len(nodes) == 1)
            yield self._gradient(name, part, remark, nodes)

    def _sent(self, part: Part) -> Iterator[Line]:
        sent = [transfer for transfer in self.outline.transfers if transfer.target is part]
        sent.sort(key=lambda transfer: transfer.source.kind == "leaves")
        shown = sent if self.every else sent[:MAX_SENT]
        yield from (Line("chain", None, self._transfer(transfer)) for transfer in shown)
        if len(shown) < len(sent):
            yield note(f"⋯ and to {len(sent) - len(shown):,} more (every=True or --all).")
        if not sent:
            yield note("It uses no other node, so the gradient stops here.")

    def _transfer(self, transfer: Transfer) -> str:
        source, grads = transfer.source, list(transfer.grads.values())
        if source.kind == "leaves" and len(grads) == 1:
            to = self.write.words.name(*transfer.grads)
        elif source.kind == "leaves":
            to = f"{self._title(source)} ({self.outline.leaves_counted(source, len(grads))})"
        elif source.kind == "node":
            to = self._title(source)
        else:
            name = source.title if source.kind == "outside" and source.named else transfer.variable
            if len(grads) == 1:
                (x,) = transfer.grads
                name = self.outline.variable(x, self.outline.maker(x), indexed=True)
            nodes = f"{counted(len(grads), 'node')} of {self._place(source)}"
            to = f"{name} ({nodes})" if name else nodes
        loops = [site for site in transfer.carriers if site]
        if loops and not self.outline.side_by_side:
            when = "this and earlier" if None in transfer.carriers else "earlier"
            to += f", in {when} {listing(list(map(self._loop_name, loops)))}"
        if transfer.size is None:
            return f"Sends nothing to {to}: the gates are closed."
        if len(grads) == 1:
            return f"Sends {figure(grads[0] or 0.0, self.write.digits)} to {to}."
        return f"Sends a gradient of size {figure(transfer.size, self.write.digits)} to {to}."

    def _repeats(self, part: Part) -> Iterator[Line]:
        """The loop along which the gradient changes most gets a bar for each repeat."""
        if self.outline.side_by_side:
            yield note("The size of the gradient that arrives at each, on a log scale:")
            yield from self._bars(self.outline.row, self.outline.parts.index(part))
        for k, series in enumerate(self.outline.series(part)):
            assert series.loop is not None
            over = f"each of the {len(series.sizes):,} {self._loop_name(series.loop)}"
            if k or self.outline.side_by_side or not series.varies:
                known = [size for size in series.sizes if size is not None]
                ends = dict.fromkeys(figure(f(known, default=0), 2) for f in (min, max))
                yield note(f"In {over}, the size that arrives is {' to '.join(ends)}.")
            else:
                yield note(f"The size that arrives in {over}, on a log scale:")
                yield from self._bars(series)

    def _bars(self, series: Series, here: int | None = None) -> Iterator[Line]:
        count, heights = len(series.sizes), series.heights()
        stride = 1 if self.every else ceil(count / MAX_BARS)
        shown = [k for k in range(count) if not k % stride or k in (count - 1, here)]
        sizes = {k: series.sizes[k] for k in shown}
        amounts = {
            k: "none" if x is None else figure(x, self.write.digits) for k, x in sizes.items()
        }
        left, right = max(len(series.names[k]) for k in shown), max(map(len, amounts.values()))
        for k, amount in amounts.items():
            mark = "" if here is None else "→ " if k == here else "  "
            bar = "█" * ceil(BAR_WIDTH * heights[k])
            row = f"{mark}{series.names[k]:<{left}}  {bar:·<{BAR_WIDTH}}  {amount:>{right}}"
            yield Line("bar", None, row)
        if stride > 1:
            yield note(f"These are {len(shown)} of the {count:,} (every=True or --all).")
