_target_: pointdg.data.benchmarks.toy.Toy
train_per_class: 64
test_per_class: 32
