_target_: pointdg.data.benchmarks.toy_parts.ToyParts
count: 15  # up to 225
scans: 20  # of each object in each domain
