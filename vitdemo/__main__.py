from vitdemo.cli import main

main()
