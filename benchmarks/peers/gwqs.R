# CPU seconds of gWQS on its own example. Arguments: the data, the outcome and its family.
library(gWQS)
words <- commandArgs(trailingOnly = TRUE)
table <- read.csv(words[1])
spent <- system.time(gwqs(reformulate("wqs", words[2]), data = table, mix_name = names(table)[1:34],
                          q = 10, b = 100, validation = 0, family = words[3], seed = 1))
cat("\n", sum(spent[1:2]))
