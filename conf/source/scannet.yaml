# @package data
sources: [scannet]
