"""What to write for the functions and distributions that people bring from R, Stan and NIMBLE."""

_GROUPS = {
    "dcauchy": "Write dt(mu, 1 / scale^2, 1).",
    "dhcauchy": "Write dt(0, 1 / scale^2, 1) T(0, ).",
    "dhalfnorm dhalfnormal dhnorm": "Write dnorm(0, 1 / sd^2) T(0, ).",
    "dinv.gamma": "Write dinvgamma(shape, scale).",
    "diwish": "Write dinvwish(S[,], df).",
    "dmvnorm dmvn": "Write dmnorm(mu[], precision[,]) or dmnorm.vcov(mu[], covariance[,]).",
    "invlogit inv.logit inv_logit logistic": "Write ilogit(x).",
    "ln": "Write log(x).",
    "log2": "Write log(x) / log(2).",
    "median": "Write ranked(x[], (n + 1) / 2), for odd n.",
    "ceil": "Write ceiling(x).",
    "choose": "Write exp(logfact(n) - logfact(k) - logfact(n - k)).",
    "cumsum": "Write s[i] <- sum(x[1:i]) in a loop.",
    "nrow ncol": "Write d <- dim(x), then d[1] for the rows and d[2] for the columns.",
    "seq_len": "Write 1:n.",
    "det": "Write exp(logdet(A[,])).",
    "is.na": "Missing values need no test: an NA with a distribution is imputed.",
}
SUBSTITUTES = {name: advice for names, advice in _GROUPS.items() for name in names.split()}
