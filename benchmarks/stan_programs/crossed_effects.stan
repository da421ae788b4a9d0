// Each reader and word has some 20 trials, so the effects are sampled centred. Covariates are centred too.
data {
  int N, readers, words;
  vector[readers] age;
  vector[words] letters;
  array[N] int reader, word;
  vector[N] rt;
}
transformed data {
  vector[readers] age_c = age - mean(age);
  vector[words] letters_c = letters - mean(letters);
}
parameters {
  real<offset=mean(rt), multiplier=10> level;
  real b_letters, b_age;
  real<lower=0, upper=1000> sd_reader, sd_word;
  real<lower=0> tau_error;
  vector<offset=mean(rt), multiplier=10>[readers] reader_mean;
  vector<multiplier=10>[words] word_shift;
}
transformed parameters {
  real b0 = level - b_letters * mean(letters) - b_age * mean(age);
  real sd_error = inv_sqrt(tau_error);
}
model {
  target += normal_lpdf(b0 | 0, 1e4);
  b_letters ~ normal(0, 1e3);
  b_age ~ normal(0, 1e3);
  tau_error ~ gamma(0.001, 0.001);
  reader_mean ~ normal(level + b_age * age_c, sd_reader);
  word_shift ~ normal(b_letters * letters_c, sd_word);
  rt ~ normal(reader_mean[reader] + word_shift[word], sd_error);
}
