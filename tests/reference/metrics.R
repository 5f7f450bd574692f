# Freezes the values in metrics.json. From the repository root:
#   Rscript tests/reference/metrics.R
suppressMessages({library(pROC); library(rms)})

curve <- function(y, x, direction) roc(y, x, levels = c(0, 1), direction = direction)
describe <- function(r) {
  best <- coords(r, "best", ret = c("sensitivity", "specificity", "ppv", "npv"))[1, ]
  limits <- ci.auc(r, method = "delong")
  c(auc = r$auc[[1]], se = sqrt(var(r)), lower = limits[[1]], upper = limits[[3]], unlist(best))
}
paired <- function(a, b) {
  test <- roc.test(a, b, method = "delong")
  c(z = test$statistic[[1]], p = test$p.value, lower = test$conf.int[[1]], upper = test$conf.int[[2]])
}

data(aSAH)
poor <- as.integer(aSAH$outcome == "Poor")
asah <- lapply(aSAH[c("s100b", "ndka", "wfns")], function(x) curve(poor, as.numeric(x), "<"))
heart <- read.csv("cardioprob/data/cohorts/heart_failure.csv")
ef <- curve(heart$death, heart$ejection_fraction, ">")
age <- curve(heart$death, heart$age, "<")
risk <- plogis(-1 + 0.04 * heart$age - 0.07 * heart$ejection_fraction)

values <- c(lapply(asah, describe), list(
  s100b_vs_ndka = paired(asah$s100b, asah$ndka),
  s100b_vs_wfns = paired(asah$s100b, asah$wfns),
  ejection_fraction = describe(ef),
  age = describe(age),
  ejection_fraction_vs_age = paired(ef, age),
  val_prob = val.prob(risk, heart$death, pl = FALSE)[c("C (ROC)", "Brier", "Slope")]
))
entries <- sapply(values, function(v) paste(sprintf('"%s": %.15g', names(v), v), collapse = ", "))
versions <- sprintf('  "made_with": "pROC %s, rms %s"', packageVersion("pROC"), packageVersion("rms"))
lines <- c(versions, sprintf('  "%s": {%s}', names(entries), entries))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/metrics.json")
