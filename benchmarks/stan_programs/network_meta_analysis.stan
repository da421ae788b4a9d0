// Non-centred, with an effect of variance sd^2 / 2 for each arm: their contrasts have the model's joint distribution.
data {
  int ns, nt;
  array[ns] int na;
  array[ns, 3] int t, n, r;
}
transformed data {
  int arms = sum(na);
  array[arms] int trial, treatment, sizes, events;
  array[ns] int first;
  int at = 0;
  for (i in 1:ns) {
    first[i] = at + 1;
    for (k in 1:na[i]) {
      at += 1;
      trial[at] = i;
      treatment[at] = t[i, k];
      sizes[at] = n[i, k];
      events[at] = r[i, k];
    }
  }
}
parameters {
  vector[ns] level;
  vector[nt - 1] contrasts;
  vector[arms] z;
  real<lower=0, upper=5> between;
}
transformed parameters {
  vector[nt] d = append_row(0, contrasts);
}
model {
  vector[arms] log_odds = level[trial] + d[treatment] + between / sqrt2() * z;
  target += normal_lpdf(log_odds[first] | 0, 100);
  contrasts ~ normal(0, 100);
  z ~ std_normal();
  events ~ binomial_logit(sizes, log_odds);
}
generated quantities {
  real sd = between, best = max(d);
}
