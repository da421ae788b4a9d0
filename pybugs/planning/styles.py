"""The candidate plans, in the order in which burn-in tries them. Saved runs name them, so their names must last."""

from pybugs.analysis.component import Style

USUAL = Style()
STYLES = {
    style.name: style
    for style in (
        USUAL,
        Style("nothing integrated out", integrates=False, margins="never"),
        Style("effects integrated out", margins="always"),
        Style("nothing summed out", sums="never"),
        Style("states summed out", sums="always"),
        Style("a wider window", window=3),
        Style("one Hamiltonian block, as stated", block="hamiltonian", restates=False),
        Style("one Hamiltonian block", block="hamiltonian"),
        Style("all scales carried", carries="all"),
        Style(
            "plain updates",
            sums="never",
            restates=False,
            integrates=False,
            margins="never",
            carries="none",
            block="none",
        ),
        Style("slices", sums="never", restates=False, only_slices=True),
        Style("one fitted block", block="fitted"),
        Style("nothing restated", restates=False),
        Style("one NUTS block", block="nuts"),
    )
}
