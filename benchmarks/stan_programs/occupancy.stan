// Presence is summed out, and covariates are standardised. A visit that was not made has y = -1.
functions {
  vector standardised(vector x) {
    return (x - mean(x)) / sd(x);
  }
  // Detection depends on the wind alone, so visits are tallied by its force.
  matrix tally(array[,] int y, array[,] int wind, int outcome, int forces) {
    matrix[size(y), forces] visits = rep_matrix(0, size(y), forces);
    for (i in 1:size(y)) {
      for (j in 1:size(y[i])) visits[i, wind[i, j] + 1] += y[i, j] == outcome;
    }
    return visits;
  }
}
data {
  int sites, visits;
  vector[sites] elevation, forest;
  array[sites, visits] int wind, y;
}
transformed data {
  int forces = max(to_array_1d(wind)) + 1;
  vector[forces] force = linspaced_vector(forces, 0, forces - 1);
  matrix[sites, forces] hits = tally(y, wind, 1, forces), misses = tally(y, wind, 0, forces);
  array[sites] int detected;
  for (i in 1:sites) detected[i] = sum(hits[i]) > 0;
  int empty = sites - sum(detected);
  array[empty] int unseen = sort_indices_asc(detected)[:empty];
  array[sites - empty] int seen = sort_indices_asc(detected)[empty + 1:];
  matrix[sites, 2] X = append_col(standardised(elevation), standardised(forest));
  row_vector[forces] seen_hits = ones_row_vector(sites) * hits;
  row_vector[forces] seen_misses = ones_row_vector(sites - empty) * misses[seen];
}
parameters {
  real level, a_level, a_wind;
  vector[2] slopes;
}
transformed parameters {
  real b_elevation = slopes[1] / sd(elevation), b_forest = slopes[2] / sd(forest);
  real b0 = level - b_elevation * mean(elevation) - b_forest * mean(forest);
  real a0 = a_level - a_wind * mean(force);
}
model {
  vector[forces] log_miss = log1m_inv_logit(a0 + a_wind * force);
  vector[empty] log_odds = level + X[unseen] * slopes;
  target += normal_lpdf([b0, b_elevation, b_forest, a0, a_wind] | 0, 10);
  1 ~ bernoulli_logit_glm(X[seen], level, slopes);
  target += seen_hits * log_inv_logit(a0 + a_wind * force) + seen_misses * log_miss;
  target += sum(log1p_exp(log_odds + misses[unseen] * log_miss) - log1p_exp(log_odds));
}
generated quantities {
  int occupied = sites - empty
    + sum(bernoulli_logit_rng(level + X[unseen] * slopes + misses[unseen] * log1m_inv_logit(a0 + a_wind * force)));
}
