# Writes outliers.json: simulated cohorts with a skewed predictor, and R's fits to them.
#   Rscript tests/reference/outliers.R
suppressMessages({ library(pscl); library(MASS) })
set.seed(11)
n <- 200
tight <- glm.control(1e-13, 200)

# logistf stops short of its maximum on the log-normal cohort, so optim is given the definition.
fit_firth <- function(x, y) {
  loss <- function(beta) {
    eta <- drop(x %*% beta)
    information <- crossprod(x, x * dlogis(eta))
    -sum(plogis(eta * (2 * y - 1), log.p = TRUE)) - determinant(information)$modulus / 2
  }
  optim(c(-1, 0.6, 0.5), loss, control = list(reltol = 1e-15, maxit = 5000))$par
}

fit_all <- function(x) {
  x <- signif(x, 4)
  z <- rbinom(n, 1, 0.5)
  latent <- -1 + 0.6 * x + 0.5 * z + rlogis(n)
  mu <- exp(1.2 - 0.4 * x + 0.3 * z)
  d <- data.frame(x, z, linear = signif(latent, 5), event = as.integer(latent > 0),
    grade = findInterval(latent, c(-1, 0.5, 2)), count = rnbinom(n, 2, mu = mu),
    inflated = rpois(n, 2 * mu) * rbinom(n, 1, 0.7))
  keep <- function(estimate, covariance) {
    list(estimate = unname(estimate), se = unname(sqrt(diag(covariance)))[seq_along(estimate)])
  }
  plain <- function(fit) keep(coef(fit), vcov(fit))
  # polr's numerical Hessian and glm's clamped risks lose digits on rows that are predicted with
  # certainty. Those rows add nothing to the likelihood, so the discrete fits leave them out.
  near <- d[d$x < 100, ]
  ordinal <- polr(factor(grade) ~ x + z, near, start = c(0.5, 0.5, 0, 1.5, 3), Hess = TRUE,
    control = list(reltol = 1e-15, maxit = 1000))
  list(data = as.list(d), fits = list(
    linear = plain(lm(linear ~ x + z, d)),
    logit = plain(glm(event ~ x + z, binomial, near, control = tight)),
    firth = list(estimate = fit_firth(cbind(1, near$x, near$z), near$event)),
    ordinal = keep(c(coef(ordinal), ordinal$zeta), vcov(ordinal)),
    poisson = plain(glm(count ~ x + z, poisson, near, control = tight)),
    negbin = list(estimate = unname(coef(glm.nb(count ~ x + z, near, control = tight)))),
    zip = plain(zeroinfl(inflated ~ x + z | 1, near, reltol = 1e-15))
  ))
}

cohorts <- suppressWarnings(list(
  outlier = fit_all(c(99999, rnorm(n - 1, 1))),
  lognormal = fit_all(exp(3 * rnorm(n)))
))
jsonlite::write_json(cohorts, "tests/reference/outliers.json", digits = 10)
