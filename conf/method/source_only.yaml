_target_: pointdg.methods.source_only.SourceOnly
