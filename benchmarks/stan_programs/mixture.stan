// The classes are summed out.
data {
  int N, K;
  vector[K] alpha;
  vector[N] len;
}
parameters {
  simplex[K] share;
  real first;
  vector<lower=0, upper=100>[K - 1] steps;
  vector<lower=0>[K] tau;
}
transformed parameters {
  vector[K] mu = cumulative_sum(append_row(first, steps));
  vector[K] sigma = inv_sqrt(tau);
}
model {
  vector[K] log_weight = log(share) + 0.5 * log(tau);
  matrix[K, N] terms;
  share ~ dirichlet(alpha);
  first ~ normal(0, 1000);
  tau ~ gamma(0.01, 0.01);
  for (k in 1:K) terms[k] = log_weight[k] - 0.5 * tau[k] * square(len' - mu[k]);
  for (i in 1:N) target += log_sum_exp(terms[:, i]);
}
