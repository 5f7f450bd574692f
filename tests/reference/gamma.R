# Writes gamma.json. Run from the project's root: Rscript tests/reference/gamma.R
patients <- read.csv("cardioprob/data/cohorts/heart_failure.csv")
fit <- glm(time ~ age + sex + ejection_fraction, Gamma("log"), patients,
           control = glm.control(1e-15, 200))
shape <- MASS::gamma.shape(fit, it.lim = 100, eps.max = 1e-12)
jsonlite::write_json(
  list(coefficients = unname(coef(fit)), shape = shape$alpha, shape_se = shape$SE),
  "tests/reference/gamma.json", digits = 14, auto_unbox = TRUE, pretty = TRUE
)
