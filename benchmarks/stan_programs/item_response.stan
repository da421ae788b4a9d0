data {
  int pupils, items;
  array[pupils, items] int correct;
}
transformed data {
  array[items, pupils] int answers;
  for (j in 1:items) answers[j] = correct[:, j];
}
parameters {
  vector[pupils] ability;
  vector[items] difficulty;
  vector<lower=0>[items] discrimination;
}
model {
  matrix[pupils, 1] x = to_matrix(ability);
  ability ~ std_normal();
  difficulty ~ normal(0, sqrt(10));
  discrimination ~ lognormal(0, 1);
  for (j in 1:items) {
    answers[j] ~ bernoulli_logit_glm(x, -discrimination[j] * difficulty[j], discrimination[j:j]);
  }
}
