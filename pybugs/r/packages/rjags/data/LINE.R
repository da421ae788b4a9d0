# Examples in other packages use this small regression, from Carlin and Gelfand (1991).
LINE <- rjags::jags.model(
  textConnection("model {
    alpha ~ dnorm(0, 1e-6)
    beta ~ dnorm(0, 1e-6)
    tau ~ dgamma(0.001, 0.001)
    sigma <- pow(tau, -0.5)
    for (i in 1:N) {
      mu[i] <- alpha + beta * (x[i] - xbar)
      Y[i] ~ dnorm(mu[i], tau)
    }
  }"),
  list(N = 5, x = 1:5, xbar = 3, Y = c(1, 3, 3, 3, 5)),
  n.chains = 2, n.adapt = 0
)
