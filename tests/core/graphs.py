"""Random workflows with loops, merges, error routes, directives, undos and confirms."""

from hypothesis import strategies as st

from tests.support.story import definition

POLICIES = [
    "fail",
    "route",
    "route",
    "commit",
    "ignore",
    "break",
    "break",
    {"directive": "resume", "output": "stand-in"},
    {"directive": "resume", "output": "${{ error.kind }}"},
    {"directive": "break", "autoComplete": {"attempts": 2, "intervalSeconds": 5}},
]
ENDINGS = ["rollback", "commit", "ignore", "break", "resume", "stop-and-error"]


class _Drawn:
    """The methods of `Random` that are needed here, with choices that Hypothesis can shrink."""

    def __init__(self, draw):
        self._draw = draw

    def choice(self, options):
        return self._draw(st.sampled_from(options))

    def randint(self, least, most):
        return self._draw(st.integers(least, most))


def _task(chance):
    settings = {
        "nodeSlug": chance.choice(["test:work", "test:once"]),
        "onError": chance.choice(POLICIES),
        "retry": {"maxAttempts": chance.randint(1, 3), "backoffSeconds": chance.choice([0, 2])},
    }
    for phase in chance.choice([("undo",), (), ("undo", "confirm"), (), ("confirm",)]):
        settings[phase] = {"nodeSlug": "test:work", "retry": {"maxAttempts": 1}}
    return settings


@st.composite
def workflows(draw):
    return drawn_by(_Drawn(draw))


def drawn_by(chance):
    nodes, edges = {}, []
    ports = []  # (source, its loops, whether it is on an error route)
    for number in range(chance.randint(3, 8)):
        name = f"n{number}"
        sources = []
        if ports and chance.randint(0, 7) < 7:
            first = chance.choice(ports[::-1])
            alike = [port for port in ports if port[1] == first[1] and port is not first]
            more = [chance.choice(alike) for _ in range(chance.randint(0, 2) if alike else 0)]
            sources = [first, *dict.fromkeys(more)]
        loops = sources[0][1] if sources else ()
        on_route = bool(sources) and all(port[2] for port in sources)
        edges += [f"{port[0]} > {name}" for port in sources]
        kinds = (
            ["task"] * 4
            + ["loop"] * (len(loops) < 2)
            + ["merge"] * 4 * (len(sources) > 1)
            + ["end"] * 3 * on_route
        )
        match chance.choice(kinds):
            case "task":
                nodes[name] = _task(chance)
                ports.append((name, loops, on_route))
                if nodes[name]["onError"] == "route":
                    ports.append((f"{name}.error", loops, True))
            case "loop":
                config = {
                    "items": list(range(chance.choice([2, 3, 1, 0]))),
                    "concurrency": chance.randint(1, 2),
                    "waitForParked": chance.choice([False, True]),
                }
                nodes[name] = {"nodeSlug": "for-each", "config": config}
                ports += [(f"{name}.done", loops, on_route), (f"{name}.item", (*loops, name), on_route)]
            case "merge":
                nodes[name] = {"nodeSlug": "merge"}
                ports.append((name, loops, on_route))
            case "end":
                slug = chance.choice(ENDINGS)
                nodes[name] = {
                    "nodeSlug": slug,
                    "config": {"message": "stop"} if slug == "stop-and-error" else {},
                }
    return definition(nodes, ", ".join(edges))
