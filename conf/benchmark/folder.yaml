_target_: pointdg.data.benchmarks.folder.Folder
ignore: []  # files and folders to leave out, as in [*_pose.txt]
subfolders: objects  # one within a class holds the files of one object; or collections
