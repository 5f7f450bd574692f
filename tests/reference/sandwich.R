# Writes sandwich.json: HC2 and CR2 standard errors from the sandwich package.
# Run it in this directory with: Rscript sandwich.R
library(sandwich)
data <- read.csv("../../cardioprob/data/cohorts/heart_failure.csv")
data$site <- data$age %/% 5
fits <- list(
  linear = lm(sodium ~ age + ejection_fraction + smoking, data),
  logit = glm(death ~ age + ejection_fraction + smoking, binomial, data, epsilon = 1e-14),
  poisson = glm(sodium ~ age + ejection_fraction + smoking, poisson, data, epsilon = 1e-14)
)
format_errors <- function(covariance) {
  paste0("[", paste(sprintf("%.12g", sqrt(diag(covariance))), collapse = ", "), "]")
}
entries <- sapply(names(fits), function(name) {
  fit <- fits[[name]]
  # The working model of a GLM is the weighted least-squares problem of its last iteration.
  root <- if (name == "linear") 1 else sqrt(fit$weights)
  working <- lm(I(root * residuals(fit, "working")) ~ 0 + I(root * model.matrix(fit)))
  sprintf(
    ' "%s": {"robust": %s, "clustered": %s}', name,
    format_errors(vcovHC(fit, type = "HC2")),
    format_errors(vcovCL(working, cluster = data$site, type = "HC2"))
  )
})
writeLines(c("{", paste(entries, collapse = ",\n"), "}"), "sandwich.json")
