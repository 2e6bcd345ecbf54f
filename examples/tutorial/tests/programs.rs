//! Runs each program, and reads what it prints.

use std::process::Command;

/// Cargo puts a package's programs one folder above its tests.
fn output_of(name: &str) -> String {
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name(name);
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn numbers(line: &str) -> Vec<usize> {
    line.split(|c: char| !c.is_ascii_digit()).filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn first_kernel() {
    assert_eq!(
        output_of("first_kernel"),
        "1024 elements: grid(4), block(256); 1 + 2 gave 3 in 1024 of them\n\
         10000 elements: grid(40), block(256); 1 + 2 gave 3 in 10000 of them\n"
    );
}

#[test]
fn count_up() {
    let written = output_of("count_up")
        .lines()
        .flat_map(|line| numbers(line).split_off(1))
        .collect::<Vec<_>>();
    assert_eq!(written, Vec::from_iter(0..64));
}

#[test]
fn hello_world() {
    assert_eq!(output_of("hello_world"), "Hello, world!\n".repeat(4));
}

#[test]
fn matrix_add_and_inline_source() {
    let doubled: Vec<_> = (0..50).map(|number| 2 * number).collect();
    for name in ["matrix_add", "inline_source"] {
        let rows: Vec<_> = output_of(name).lines().map(numbers).collect();
        assert_eq!(rows, Vec::from_iter(doubled.chunks(5)), "{name}");
    }
}

#[test]
fn histogram() {
    assert_eq!(output_of("histogram"), "a 5000\nb 2000\nc 1000\nd 1000\nr 2000\n");
}

#[test]
fn saxpy() {
    assert!(output_of("saxpy").ends_with("= [2.5, 4.5, 6.5, 8.5]\n"));
}

#[test]
fn geometry() {
    let output = output_of("geometry");
    let lines: Vec<_> = output.lines().collect();
    for i in 0..100 {
        assert_eq!(numbers(lines[i + 2]), [i, 0, i, i + 2, i, 0, i + 2, i / 32, i % 32, i + 2]);
    }
    assert_eq!(lines[102], "The results are the same: true");
    assert!(lines[103].contains("AddTwo: grid(3) is refused"), "{}", lines[103]);
}
