# CPU seconds of gWQS and lwqs, which must be installed, on the jobs that benchmarks/wqs.py times.
# Usage: Rscript benchmarks/wqs_peers.R SHARED
suppressPackageStartupMessages({
  library(gWQS)
  library(lwqs)
})
pdf(NULL)
shared <- commandArgs(trailingOnly = TRUE)[1]
timed <- function(name, job) {
  used <- system.time(suppressWarnings(job))
  cat(sprintf("%s: %.1f CPU s\n", name, used[["user.self"]] + used[["sys.self"]]))
}

table <- read.csv(Sys.glob(file.path(shared, "data/gwqs_sim/gwqs_sim.csv*")))
pcbs <- names(table)[1:34]
timed("gWQS, gaussian", gwqs(yLBX ~ wqs, data = table, mix_name = pcbs, q = 10, b = 100,
                             validation = 0, family = "gaussian", seed = 1))
timed("gWQS, binary", gwqs(ybinLBX ~ wqs, data = table, mix_name = pcbs, q = 10, b = 100,
                           validation = 0, family = "binomial", seed = 1))

visits <- read.csv(file.path(shared, "reference/wqs/null_cohort.csv.gz"))
each_bin <- list(formula = y ~ wqs + sex + iq + ses, data = visits, mix_name = paste0("x", 1:15),
                 b1_pos = TRUE, b = 100, q = 10, validation = 0, family = "gaussian", seed = 1)
timed("lwqs, one direction", lwqs(visits, "time", each_bin, outcome = "y", ID = "id"))
