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


@st.composite
def tasks(draw):
    settings = {
        "nodeSlug": draw(st.sampled_from(["test:work", "test:once"])),
        "onError": draw(st.sampled_from(POLICIES)),
        "retry": {"maxAttempts": draw(st.integers(1, 3)), "backoffSeconds": draw(st.sampled_from([0, 2]))},
    }
    for phase in draw(st.sampled_from([("undo",), (), ("undo", "confirm"), (), ("confirm",)])):
        settings[phase] = {"nodeSlug": "test:work", "retry": {"maxAttempts": 1}}
    return settings


@st.composite
def workflows(draw):
    nodes, edges = {}, []
    ports = []  # (source, its loops, whether it is on an error route)
    for number in range(draw(st.integers(3, 8))):
        name = f"n{number}"
        sources = []
        if ports and draw(st.integers(0, 7)) < 7:
            first = draw(st.sampled_from(ports[::-1]))
            alike = [port for port in ports if port[1] == first[1] and port is not first]
            sources = [
                first,
                *(draw(st.lists(st.sampled_from(alike), max_size=2, unique=True)) if alike else ()),
            ]
        loops = sources[0][1] if sources else ()
        on_route = bool(sources) and all(port[2] for port in sources)
        edges += [f"{port[0]} > {name}" for port in sources]
        kinds = (
            ["task"] * 4
            + ["loop"] * (len(loops) < 2)
            + ["merge"] * 4 * (len(sources) > 1)
            + ["end"] * 3 * on_route
        )
        match draw(st.sampled_from(kinds)):
            case "task":
                nodes[name] = draw(tasks())
                ports.append((name, loops, on_route))
                if nodes[name]["onError"] == "route":
                    ports.append((f"{name}.error", loops, True))
            case "loop":
                config = {
                    "items": list(range(draw(st.sampled_from([2, 3, 1, 0])))),
                    "concurrency": draw(st.integers(1, 2)),
                    "waitForParked": draw(st.booleans()),
                }
                nodes[name] = {"nodeSlug": "for-each", "config": config}
                ports += [(f"{name}.done", loops, on_route), (f"{name}.item", (*loops, name), on_route)]
            case "merge":
                nodes[name] = {"nodeSlug": "merge"}
                ports.append((name, loops, on_route))
            case "end":
                slug = draw(st.sampled_from(ENDINGS))
                nodes[name] = {
                    "nodeSlug": slug,
                    "config": {"message": "stop"} if slug == "stop-and-error" else {},
                }
    return definition(nodes, ", ".join(edges))
