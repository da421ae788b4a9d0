# Writes the other files in this folder: Rscript make.R
frame <- data.frame(id = c("a b", "#2 (", "5\" pipe"), y = c(10.5, NA, 30), k = c(1L, NA, 3L), group = factor(c("m", "f", "m")))
frame$x <- matrix(6:1, 3)
write.table(frame, "frame.txt")
write.table(frame, "frame.tsv", quote = FALSE, sep = "\t")
write.csv2(frame, "frame.csv")
dump("frame", "frame_dump.txt")
dput(frame, "frame_dput.txt")
saveRDS(frame, "frame.rds")
saveRDS(as.list(frame), "frame_list.rds", compress = "xz")

inits <- list(list(mu = 1, .RNG.name = "base::Wichmann-Hill", .RNG.seed = 1), list(mu = 2))
dump("inits", "inits_dump.txt")
dput(inits, "inits_dput.txt")
dput(setNames(inits, c("first", "second")), "inits_named.txt")
saveRDS(inits, "inits.rds")

helper <- function(x) x + 1
save(frame, inits, helper, file = "workspace.RData")
truth <- list(mu = 5)
save(frame, truth, file = "truth.RData")

write.table(frame$x, "x.txt")
saveRDS(frame$x, "x.rds")
write.csv(frame$y, "y.csv")
saveRDS(5:1, "k.rds")
