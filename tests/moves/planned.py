"""Makes sure that a test meets the move that it is about, by the words of the plan."""

from pybugs.planning.plan import Choice


def is_planned(model, words):
    return any(words in how for _, how in model.sampler().updates)


def planned_draws(model, words, names, draws, style=None):
    """By name, from one chain that holds no audition."""
    run = model.start(iterations=1, chains=1, seed=1, progress=False)
    if style:
        run.use_choices([Choice(0, style)])
    assert any(words in how for _, how in run.sampler.updates)
    run.watch(names)
    run.burn(400)
    run.sample(draws)
    return dict(zip(run.monitors.names, run.values, strict=True))
