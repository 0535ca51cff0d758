# @package data
sources: [modelnet]
