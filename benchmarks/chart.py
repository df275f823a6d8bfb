"""The picture on the benchmark page: how many times faster than its peer each lane is."""

from matplotlib.figure import Figure

PANELS = {"default lane / its fastest peer": "#2a6fb0", "gRPC lane / dm_env_rpc": "#d9822b"}


def draw(results, path):
    """`results` has each row's ratio, or None, for each panel."""
    figure = Figure(figsize=(9, 1 + 0.3 * len(results)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1.2])
    for index, (axes, (title, color)) in enumerate(zip(panels, PANELS.items(), strict=True)):
        ratios = {row: each[index] for row, each in enumerate(results.values()) if each[index]}
        axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color=color), fmt=" %.1fx")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xlabel="times the peer's steps a second", xmargin=0.18)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(results)), list(results))
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)
