_target_: pointdg.data.benchmarks.pointda.PointDA
