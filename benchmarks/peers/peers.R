# Each task goes from a data frame and a formula to standard errors, and returns its answer.
folder <- commandArgs(TRUE)[1]
job <- jsonlite::fromJSON(file.path(folder, "job.json"), simplifyVector = FALSE)

with_errors <- function(fit) {
  if (any(!is.finite(unlist(vcov(fit)))) && job$timed) warning("no errors")
  as.numeric(logLik(fit))
}
zero_formula <- function(f) as.formula(paste("~", deparse(f[[3]][[3]])))
count_formula <- function(f) { f[[3]] <- f[[3]][[2]]; f }
tmb <- function(family) function(f, d) {
  with_errors(glmmTMB::glmmTMB(count_formula(f), d, family = family, ziformula = zero_formula(f)))
}
validation <- function(resamples) function(f, d) {
  found <- rms::validate(rms::lrm(f, d, x = TRUE, y = TRUE), B = resamples)
  found["Dxy", "index.corrected"] / 2 + 0.5
}

tasks <- list(
  linear = list("stats", function(f, d) with_errors(lm(f, d))),
  logit = list("stats", function(f, d) with_errors(glm(f, binomial, d))),
  poisson = list("stats", function(f, d) with_errors(glm(f, poisson, d))),
  negbin = list("MASS", function(f, d) with_errors(MASS::glm.nb(f, d))),
  zip = list("pscl", function(f, d) with_errors(pscl::zeroinfl(f, d))),
  zinb = list("pscl", function(f, d) with_errors(pscl::zeroinfl(f, d, dist = "negbin"))),
  tmb_zip = list("glmmTMB", tmb("poisson")),
  tmb_zinb = list("glmmTMB", tmb("nbinom2")),
  double_poisson = list("gamlss", function(f, d) {
    as.numeric(logLik(gamlss(f, family = DPO, data = d, trace = FALSE)))
  }),
  roc = list("pROC", function(f, d) {
    as.numeric(pROC::ci.auc(pROC::roc(d[[1]], d[[2]], direction = "<", quiet = TRUE)))[1]
  }),
  validate_1000 = list("rms", validation(1000)),
  validate_200 = list("rms", validation(200))
)
suppressMessages(library(tasks[[job$task]][[1]], character.only = TRUE))
task <- tasks[[job$task]][[2]]

values <- file(file.path(folder, "values"), "rb")
for (table in job$tables) {
  d <- list()
  for (name in table$names) {
    column <- readBin(values, "double", table$rows)
    levels <- unlist(table$levels[[name]])
    d[[name]] <- if (is.null(levels)) column else factor(levels[column], levels)
  }
  d <- as.data.frame(d)
  once <- function() {
    start <- Sys.time()
    answer <- tryCatch(suppressWarnings(task(as.formula(job$formula), d)), error = function(e) NaN)
    c(as.numeric(Sys.time() - start, units = "secs"), answer)
  }
  runs <- rbind(once())
  if (job$timed && runs[1, 1] < 5) {
    runs <- rbind(once())
    while (sum(runs[, 1]) < 1 || (nrow(runs) < 3 && sum(runs[, 1]) < 6)) runs <- rbind(runs, once())
  }
  cat("RESULT", median(runs[, 1]), sprintf("%.10f", runs[1, 2]), "\n")
}
