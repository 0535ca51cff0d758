_target_: pointdg.data.benchmarks.folder.Folder
