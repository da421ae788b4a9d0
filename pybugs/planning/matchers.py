"""The matchers, in order. Each takes a component or declines it, and hands what it leaves to those after it."""

from pybugs.moves import (
    chosen,
    collapsed,
    conjugate,
    gates,
    gaussian,
    gradients,
    integrated,
    metropolis,
    restated,
    separate,
    series,
    sites,
    summed,
    switches,
    tied,
)
from pybugs.moves.step import Matcher

MATCHERS: list[Matcher] = [
    restated.recursion_in_its_states,
    series.nonlinear_series,
    restated.within_moving_limits,
    gates.gates_with_their_children,
    restated.counts_made_continuous,
    chosen.full_conditionals,
    chosen.users_choices,
    integrated.effects_under_switches,
    switches.variable_selection,
    collapsed.labels_with_conjugate_rows,
    summed.states_summed_out,
    summed.small_populations,
    tied.tied_leaves,
    chosen.only_slices,
    summed.counts_in_a_window,
    separate.continuous_sets,
    # These judge a connected set of continuous leaves as a whole.
    gradients.long_recursion,
    integrated.effects_with_many_scales,
    conjugate.linchpins,
    gaussian.gaussian_blocks,
    metropolis.small_component,
    gradients.gradient_block,
    # These take what they can of what is left.
    conjugate.conjugate_draws,
    summed.enumerated_states,
    metropolis.few_leaves,
    metropolis.small_units,
    metropolis.plates,
    sites.one_at_a_time,
]
