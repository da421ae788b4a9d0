// Nine samples pin each subject down, so subjects are sampled centred. Weight is standardised.
data {
  int subjects, times;
  real dose;
  vector[times] hour;
  vector[subjects] weight;
  matrix[3, 3] R;
  matrix[subjects, times] conc;
}
transformed data {
  vector[subjects] weight_z = (weight - mean(weight)) / sd(weight);
  vector[subjects * times] log_conc = to_vector(log(conc));
  matrix[3, 3] scale = inverse_spd(R);
}
parameters {
  vector[3] level;
  real slope;
  cov_matrix[3] precision;
  real<lower=0> tau;
  array[subjects] vector[3] theta;
}
transformed parameters {
  real b_weight = slope / sd(weight), sigma = inv_sqrt(tau);
  vector[3] mu = level - [b_weight * mean(weight), 0, 0]';
}
model {
  array[subjects] vector[3] typical;
  vector[subjects] log_volume = to_vector(theta[:, 2]), log_excess = to_vector(theta[:, 3]);
  vector[subjects] ke = exp(to_vector(theta[:, 1]) - log_volume), excess = exp(log_excess);
  vector[subjects] height = log(dose) + log(ke + excess) - log_volume - log_excess;
  for (i in 1:subjects) typical[i] = level + [slope * weight_z[i], 0, 0]';
  target += normal_lpdf(append_row(mu, b_weight) | 0, 100);
  precision ~ wishart(3, scale);
  tau ~ gamma(0.001, 0.001);
  theta ~ multi_normal_prec(typical, precision);
  log_conc ~ normal(to_vector(rep_matrix(height, times) - ke * hour' + log1m_exp(-excess * hour')), sigma);
}
generated quantities {
  vector[3] omega = sqrt(diagonal(inverse_spd(precision)));
}
