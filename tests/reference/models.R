# Writes models.json. Run from the project's root, with CARDIOPROB_TEST_DATA set:
#   Rscript tests/reference/models.R
suppressMessages({ library(pscl); library(MASS); library(gamlss); library(logistf); library(rms) })
public <- function(name) read.csv(file.path(Sys.getenv("CARDIOPROB_TEST_DATA"), paste0(name, ".csv")))
cad <- read.csv("cardioprob/data/cohorts/angiography.csv")
hf <- read.csv("cardioprob/data/cohorts/heart_failure.csv")

counts <- list()
formulas <- list(
  biochemists = c("art ~ fem + mar + kid5 + phd + ment", "ment"),
  bids = c("numbids ~ bidprem + size + whtknght + leglrest", "1"),
  fertility = c("children ~ german + years_school + voc_train + rural + age_marriage", "1")
)
for (name in names(formulas)) {
  d <- public(name)
  plain <- formulas[[name]][1]
  inflated <- paste(plain, "|", formulas[[name]][2])
  f <- as.formula(plain)
  keep <- function(formula, family, fit, estimates, se = NULL) {
    counts[[length(counts) + 1]] <<- list(data = name, formula = formula, family = family,
      loglik = as.numeric(logLik(fit)), params = unname(estimates), se = unname(se))
  }
  fit <- suppressWarnings(glm.nb(f, d, control = glm.control(1e-12, 200)))
  keep(plain, "negbin", fit, coef(fit))
  fit <- gamlss(f, family = DPO, data = d, trace = FALSE, c.crit = 1e-7, n.cyc = 200)
  keep(plain, "double_poisson", fit, coef(fit))
  for (family in c("poisson", "negbin")) {
    fit <- suppressWarnings(zeroinfl(as.formula(inflated), d, dist = family, reltol = 1e-14))
    keep(inflated, family, fit, fit$coefficients$count, suppressWarnings(sqrt(diag(vcov(fit))))[seq_along(fit$coefficients$count)])
  }
}

firth <- function(f, d) {
  fit <- logistf(f, d, control = logistf.control(maxit = 200, gconv = 1e-10, xconv = 1e-10),
                 plcontrol = logistpl.control(maxit = 500, lconv = 1e-10, xconv = 1e-10))
  lapply(list(estimate = coef(fit), se = sqrt(diag(vcov(fit))), lower = fit$ci.lower, upper = fit$ci.upper, p = fit$prob), unname)
}
ordinal <- polr(factor(vessels) ~ age + sex + asymptomatic, cad, Hess = TRUE, control = list(reltol = 1e-15))
set.seed(1)
validation <- validate(lrm(death ~ age + sex + ejection_fraction + sodium + anaemia + diabetes + smoking, hf, x = TRUE, y = TRUE), B = 5000)

jsonlite::write_json(list(
  counts = counts,
  firth = list(endometrial = firth(HG ~ NV + PI + EH, public("endometrial")),
               heart_failure = firth(death ~ age + ejection_fraction + sex, hf)),
  ordinal = list(estimate = unname(c(coef(ordinal), ordinal$zeta)), se = unname(sqrt(diag(vcov(ordinal))))),
  profile = unname(suppressMessages(confint(glm(death ~ age + ejection_fraction, binomial, hf)))),
  validate = list(auc = validation["Dxy", "index.corrected"] / 2 + 0.5, slope = validation["Slope", "index.corrected"],
                  brier = validation["B", "index.corrected"])
), "tests/reference/models.json", digits = 10, auto_unbox = TRUE, pretty = TRUE, na = "null")
