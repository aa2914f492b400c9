//! Tables, colours, sizes and times.

use anyhow::Result;
use api::Phase;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::args::{Format, Global};
use crate::terminal::{self, printable};

/// Prints `value` as `--output` asks, or else the text for people.
pub fn show<T: Serialize>(
    global: &Global,
    value: &T,
    text: impl FnOnce(Page) -> Page,
) -> Result<()> {
    terminal::print(&match global.output {
        Some(Format::Json) => serde_json::to_string_pretty(value)? + "\n",
        Some(Format::Yaml) => serde_saphyr::to_string(value)?,
        None => text(Page::new(terminal::has_colour())).text,
    })
}

/// The same, where one line says it.
pub fn result<T: Serialize>(global: &Global, value: &T, line: impl Into<Cell>) -> Result<()> {
    show(global, value, |mut page| {
        page.line(line);
        page
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain = 0,
    Bold = 1,
    Bad = 31,
    Good = 32,
    Warning = 33,
}

pub struct Cell(String, Tone);

impl Tone {
    pub fn of_phase(phase: &str) -> Self {
        match phase.parse() {
            Ok(Phase::Running) => Self::Good,
            Ok(Phase::Degraded | Phase::QuorumLost | Phase::Blocked) => Self::Bad,
            _ => Self::Warning,
        }
    }

    pub fn on(self, text: impl AsRef<str>) -> Cell {
        Cell(printable(text.as_ref()), self)
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Tone::Plain.on(text)
    }
}

pub struct Page {
    pub text: String,
    colour: bool,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        let text = String::new();
        Self { text, colour }
    }

    fn put(&mut self, Cell(text, tone): &Cell) {
        match self.colour && *tone != Tone::Plain {
            true => self.text += &format!("\x1b[{}m{text}\x1b[0m", *tone as u8),
            false => self.text += text,
        }
    }

    pub fn line(&mut self, cell: impl Into<Cell>) {
        self.put(&cell.into());
        self.text.push('\n');
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    /// Rows under a title, or nothing if there are none.
    pub fn section(&mut self, title: &str, rows: Vec<Vec<Cell>>) {
        if !rows.is_empty() {
            self.gap();
            self.line(Tone::Bold.on(title));
            self.rows("  ", rows);
        }
    }

    /// The headings are separated by commas. An empty cell shows as `-`, so that columns can be
    /// cut.
    pub fn table(&mut self, headings: &str, mut rows: Vec<Vec<Cell>>) {
        for cell in rows.iter_mut().flatten().filter(|it| it.0.is_empty()) {
            cell.0.push('-');
        }
        rows.insert(0, headings.split(',').map(|it| Tone::Bold.on(it)).collect());
        self.rows("", rows);
    }

    pub fn rows(&mut self, indent: &str, rows: Vec<Vec<Cell>>) {
        let width = |cell: &Cell| cell.0.chars().count();
        let widest = |column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(width)
                .max()
        };
        for row in &rows {
            self.text += indent;
            for (column, cell) in row.iter().enumerate() {
                self.put(cell);
                if column + 1 < row.len() {
                    self.text += &" ".repeat(widest(column).unwrap_or(0) - width(cell) + 2);
                }
            }
            self.text.push('\n');
        }
    }
}

/// A row of cells, from anything that makes one.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($crate::output::Cell::from($cell)),*] };
}
pub(crate) use row;

pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

pub fn size(bytes: i64) -> String {
    let mut scaled = bytes as f64;
    for unit in ["B", "KiB", "MiB", "GiB"] {
        match scaled {
            ..10.0 if unit != "B" => return format!("{scaled:.1}{unit}"),
            ..1024.0 => return format!("{scaled:.0}{unit}"),
            _ => scaled /= 1024.0,
        }
    }
    format!("{scaled:.1}TiB")
}

/// Zero stands for a size that is not known.
pub fn known_size(bytes: i64) -> String {
    or_blank((bytes > 0).then(|| size(bytes)))
}

pub fn span(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds}s"),
        120..7200 => format!("{}m", seconds / 60),
        7200..172_800 => format!("{}h", seconds / 3600),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub fn relative(time: Timestamp, now: Timestamp) -> String {
    match time.duration_since(now).as_secs() {
        ahead @ 1.. => format!("in {}", span(ahead.unsigned_abs())),
        past => format!("{} ago", span(past.unsigned_abs())),
    }
}

pub fn moment(time: Timestamp, now: Timestamp) -> String {
    format!("{time:.0} ({})", relative(time, now))
}

/// A name that sorts by time.
pub fn stamped(cluster: &str, what: &str) -> String {
    format!(
        "{cluster}-{what}-{}",
        Timestamp::now().strftime("%Y%m%d-%H%M%S")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_with_colour_and_without_foreign_escapes() {
        let table = |colour| {
            let mut page = Page::new(colour);
            let rows = vec![row![Tone::Bad.on("né"), ""], row!["a\x1b[2J", "b"]];
            page.table("A,B", rows);
            page.text
        };
        assert_eq!(table(false), "A      B\nné     -\na [2J  b\n");
        assert!(table(true).contains("\x1b[31mné\x1b[0m     -\n"));
    }

    #[test]
    fn sizes_and_times_are_short() {
        let sizes = [0, 20_480, 3 << 19, 2 << 30, i64::MAX].map(size);
        assert_eq!(sizes, ["0B", "20KiB", "1.5MiB", "2.0GiB", "8388608.0TiB"]);
        let at = |seconds| Timestamp::constant(seconds, 0);
        assert_eq!(relative(at(0), at(119)), "119s ago");
        assert_eq!(relative(at(90 * 86_400), at(0)), "in 90d");
    }
}
