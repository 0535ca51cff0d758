from pointdg.cli import main

main()
