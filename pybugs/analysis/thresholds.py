"""Every size and share at which planning changes its mind, with the reason. Read them as `thresholds.NAME`.

They choose only the first plan, or mark what cannot be afforded. Where that plan mixes slowly, burn-in tries others.
"""

# Blocks
SMALL = 10  # leaves: the most that one fitted proposal serves well
LARGEST_FITTED = 30  # leaves: beyond this a fitted proposal is not even worth an audition
LONGEST_FITTED = 20  # leaves of a series in standardised steps, which are nearly normal and so easier to fit
PLATE = 3  # effects: with fewer, their scale is just another parameter
TINY_HIERARCHY = 4  # leaves: a larger hierarchy is a funnel, which no one fit serves
LOOSE = 20.0  # limits further apart than this are seldom reached by a trajectory
SLOW_SHARE = 0.35  # of a scale's information: if its effects give more, the two alternate slowly
MOST_SWITCHES = 40  # that carry a block, since each flip costs a factorisation
USUALLY_CARRIED, MOST_CARRIED = 20, 40  # scales that carry a block, and in an audition: one fit serves more too poorly
FEW_SCALES = 10  # that carry Gaussian effects well. With more, the effects are integrated out if they can be
MOST_STAGES = 64  # effects in a unit that is integrated out, or places in a ranking: each adds to every tape
OPERATIONS_FOR_EACH_INTEGRATED = 30  # of their factorisation, each a node of the graph
MOST_TURNED = 6  # dimensions of a latent space that is looked at for a free orientation
MOST_SCALES = 120  # that give up their conjugate draws for effects to be integrated out: a Wishart of 15 rows
MOST_SHARED = 32  # leaves that integrating a node out may tie together, since that fills the Hessian
MOST_COLOURS = 4  # sets of lanes: each recomputes what the others changed, so beyond this single leaves are cheaper
MOST_TERMS_OF_EFFECT = 200  # on average: crossed effects with more are pinned against their intercept if moved singly
MOST_KINDS = 12  # of component, each planned on its own: the rest go together, to keep planning short

# Dense regressions
WIDE = 8  # coefficients in one statement: the scales of fewer fit into one proposal
DENSE = 0.3  # of a matrix's entries: with fewer that are not 0, sparse factors are quicker
FEW_COEFFICIENTS, MOST_DENSE = 64, 256  # that are always factorised together, and that ever are, in half a millisecond
MOST_DESIGN_ENTRIES = 100_000_000  # which is 800 MB

# Discrete leaves
MOST_VALUES = 256  # of a state that can be summed or enumerated. A leaf with more is a count
FEW_VALUES = 3  # states with more usually label clusters, whose parameters become multimodal if they are summed
FEW_PARAMETERS = 16  # which a fitted proposal can follow even then
LARGEST_TABLE = 1000  # combinations of one leaf's value with its neighbours', each a node of the graph
MOST_ROUNDS = 60  # of elimination, each a pass over the graph. Halving a chain takes about 20
MOST_SCORE_NODES = 5_000_000  # of one enumeration or window, which is about a gigabyte while planning
WINDOW_SPAN, WINDOW_MARGIN = 3, 20  # times the least count, and more: it holds the counts if a third are seen
WIDEST_WINDOW = 1024  # values, each a substitution into the graph
MOST_COUNTS, MOST_BESIDE_COUNTS = 4, 6  # wide counts and other leaves, so that together they are one SMALL block
LARGE_COUNT, MOST_LARGE_COUNTS = 30, 24  # counts of at least this are nearly continuous, so more may be restated
MOST_ORDERED, MOST_CATEGORIES = (
    16,
    1000,
)  # values to enumerate singly. A slice does better on counts, which have an order
TIE_PASSES, TIE_NANOSECONDS = 2, 10_000  # spent on joint steps where single ones can probably reach every state

# Recursions
LONG = 30  # steps: in a shorter recursion the innovations' full Hessian costs little
DEEP, ENTANGLED = 100, 100  # a depth, and steps for each node: beyond both, pairs of leaves cannot be analysed

# What can be afforded
MOST_PAIRS = 4e8  # products of two slopes in assembling a precision matrix, which is seconds of planning
MOST_TAKEN_AS_FULL = 128  # leaves whose Hessian's pattern need not be found, as where all pass through a sort
MOST_ENTRIES = 20_000_000  # of a Cholesky factor, which is 160 MB for each chain
MOST_OPERATIONS = 2e9  # of a factorisation, which is about a second
FEW_OPERATIONS = 2e6  # of a factorisation, which always pays for itself
OPERATIONS_PER_EDGE = 150  # of the density's graph: a dearer factorisation costs more than the gradients that it saves
PAIRS_PER_SLOPE = 400  # with more, a few long sums fill the precision matrix, as in u[1] <- -sum(u[2:n])
CORNER_OPERATIONS_PER_ENTRY = 600  # of a precision: a factorisation then costs some fifty sweeps of single draws
MOST_TERMS_BACKED, FALLBACK_BUDGET = 50_000, 1e6  # terms and steps: beyond these, slices beside a block cost too much
MOST_STEPS_TO_TIE = 2e7  # of finding which terms each tied leaf has
NODE_NANOSECONDS = 2.0  # for a rough cost before anything is compiled

# Auditions
SHORTEST_BURNIN = 500  # sweeps: whoever asks for less wants an answer at once, and shows too little to judge by
PATIENT_SWEEPS = 1000  # seen of a plan that is seldom beaten, before it can count as slow
SLOW_PASSES = 150  # evaluations of the density for one effective draw, which good plans stay well under
WORTH_TRYING = 1.5e5  # nanoseconds for one effective draw: with less, a whole run is quicker than planning again
DRAWS_FOR_A_TRIAL, DRAWS_FOR_ALL = 40, 200  # of the best plan's effective draws, as work. A run needs 1000
TIMES_THE_BURNIN, ALWAYS_AFFORDED = 4, 1e9  # its work so far, or nanoseconds: a short run must not wait on trials
MOST_FOR_ALL = 8e9  # nanoseconds, unless the run has already done more: NUTS may need seconds to show its worth
CLEAR_GAIN, PAIR_GAIN = (
    1.2,
    2.25,
)  # times the effective draws, beyond their noise; and for two plans, the best of many pairs
MOST_STEPS_TO_TRY = 2e6  # of finding the terms of single leaves: with more, no trial could afford their sweeps
MOST_REPEATS = 50  # of a cheap plan in one sweep, so that an iteration is worth about what it was
MOST_AUDITIONS = 2  # a longer burn-in shows what the first could not, and a third adds little
